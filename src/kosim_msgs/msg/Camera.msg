# A lens on the body, as in the rig file.

string name
Lens lens
# Forward, right, down.
float64[3] xyz_m
float64 yaw_deg
float64 pitch_deg
float64 roll_deg
