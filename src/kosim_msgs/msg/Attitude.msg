# The body's orientation: right wing down, nose up, and clockwise from true north.

float64 roll_deg
float64 pitch_deg
# Empty with no compass.
float64[<=1] heading_deg
