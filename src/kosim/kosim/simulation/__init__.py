"""Worlds to fly over, a simulator that speaks AirSim's protocol, and the bridge that flies either it or AirSim."""
