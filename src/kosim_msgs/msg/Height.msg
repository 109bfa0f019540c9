# A height, and what it is measured from.

uint8 GROUND=0
uint8 TAKEOFF=1
uint8 SEA_LEVEL=2
uint8 ELLIPSOID=3

std_msgs/Header header
float64 height_m
# 0 if unknown.
float64 variance_m2
uint8 datum
