"""The forms in which people save a log. Each is learnt from a sample of the file, and undone."""
