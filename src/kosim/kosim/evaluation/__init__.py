"""Scoring fixes against truth."""
