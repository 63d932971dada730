"""A run's launch, from the arguments that it logs or from a command line, and back to text."""
