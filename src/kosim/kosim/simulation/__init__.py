"""AirSim's protocol, and the embedded simulator that speaks it."""
