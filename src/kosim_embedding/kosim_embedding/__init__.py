"""Merges each group of views into a mosaic and encodes it."""
