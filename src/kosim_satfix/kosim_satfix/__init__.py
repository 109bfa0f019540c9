"""Turns candidate places into a verified position and heading."""
