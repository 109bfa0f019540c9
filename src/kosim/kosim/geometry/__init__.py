"""Frames, cameras and the Earth. Each convention is converted here and nowhere else."""
