"""Feeds the fixes to PX4 or ArduPilot over MAVLink, or only logs their error against GNSS."""
