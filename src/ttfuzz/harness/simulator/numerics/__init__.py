"""Number formats, and the values of pages and tiles."""
