"""Shortlists the places on the map that an embedding may show."""
