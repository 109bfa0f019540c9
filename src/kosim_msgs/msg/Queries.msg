# A mosaic's retrieval descriptors, one for each heading and height that it may have been taken at.

int32 level
Tensor poses
Tensor steps
Tensor descriptors
