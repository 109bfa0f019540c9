# Dense features of a mosaic, north-up at a level of the map, for an assumed heading and height.

int32 level
float64 heading_deg
float64 height_m
# Rows x columns x channels.
Tensor features
# Column and row straight below the body.
float64[2] nadir_cell
