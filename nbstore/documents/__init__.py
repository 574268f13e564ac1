"""Mail or text to features. Knows no path and no SQL."""
