"""The steps from a signature's changes to a corrected launch. analyze/fixes.py joins them."""
