"""Flies a route in AirSim and publishes its cameras, attitude, height and truth."""
