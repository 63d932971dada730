"""Results as terminal text and Markdown."""
