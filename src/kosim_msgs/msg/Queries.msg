# A group's retrieval descriptors, one for each pose that it may have been taken at.

int32[] levels
Tensor poses
Tensor steps
Tensor descriptors
Tensor features
