"""The history, in SQLite. Everything that it is given has been masked."""
