"""Memory sums for a deployment, which detectors and formulas share."""
