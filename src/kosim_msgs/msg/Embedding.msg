# The embedder's result, stamped at exposure. The fields are those of kosim.localization.messages.Embedding;
# one that may be absent is a list of at most one.

std_msgs/Header header
string model_hash
# Why the group cannot give a fix, as in Estimate.reason.
string[<=1] problem
Attitude[<=1] attitude
float64[<=1] height_m
# Only with no attitude or no height, in the mosaic's stead.
View[] views
Mosaic[<=1] mosaic
# "template" is a keyword in C++.
Template[<=1] dense
Queries[<=1] queries
