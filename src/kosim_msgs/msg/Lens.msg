# Intrinsics, as in sensor_msgs/CameraInfo.

uint32 width
uint32 height
float64 fx
float64 fy
float64 cx
float64 cy
float64[] distortion
string model
