# One camera's picture.

Camera camera
# Rows x columns x RGB, uint8.
Tensor image
