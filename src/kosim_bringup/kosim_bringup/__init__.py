"""KoSim's launch files, its list of nodes and the scorer of simulated flights."""
