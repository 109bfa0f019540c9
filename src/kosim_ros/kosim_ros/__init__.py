"""What KoSim's nodes share: message conversions, QoS, parameters and the main function."""
