"""From fixes to an autopilot over MAVLink, and the shadow log that comes before trusting them."""
