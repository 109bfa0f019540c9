# The retriever's result, best first, stamped at exposure.

std_msgs/Header header
# False if only the prior's surroundings were searched.
bool whole_map
Candidate[] patches
# The embedding that was searched for. It travels with its candidates so that dropping messages cannot part them.
Embedding embedding
