# One group's own measurement, unfiltered, or the reason for none. Stamped at exposure.

std_msgs/Header header
# "searching" (the whole map) or "tracking" (around the prediction).
string state
bool has_fix
# Empty with a fix. Otherwise why there is none, such as "no_match"; every number below is then NaN.
string reason

float64 lat_deg
float64 lon_deg
# Clockwise from true north, in [0, 360).
float64 heading_deg
# Above the ground below, as measured from the scale of the match.
float64 height_m
# Row-major 4 x 4, over east (m), north (m), heading (degrees) and height (m).
float64[16] covariance
# How much speaks for this pose: the parts of the mosaic, its fine texture and the sensors.
float64 evidence
