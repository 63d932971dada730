"""Makes reports and files that are safe to share."""
