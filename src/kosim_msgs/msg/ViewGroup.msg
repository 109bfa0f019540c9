# The views of one instant, stamped at exposure. Attitude and height are empty when unknown.

std_msgs/Header header
View[] views
Attitude[<=1] attitude
Height[<=1] height
