"""Makes reports and files to share, with what is private masked."""
