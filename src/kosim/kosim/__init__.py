"""KoSim: where a drone is when GNSS is gone, from its cameras and a satellite map."""
