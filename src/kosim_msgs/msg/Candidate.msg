# A gallery patch, as the pose on the map's grid of the body that would see it.

float64 east_m
float64 north_m
float64 heading_deg
float64 height_m
int32 level
# Which of the queries matched.
int32 query
float64 score
