# An array of any shape, in row-major order.

# numpy's code for the element type and byte order, such as "<f4".
string dtype
uint32[] shape
uint8[] data
