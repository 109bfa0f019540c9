# All views merged as one level camera looking straight down would see them, nose up the image.

# Rows x columns x RGB, uint8.
Tensor image
# Rows x columns, uint8: 255 where some camera sees the ground.
Tensor mask
float64 focal_px
# Column and row straight below the body.
float64[2] nadir_px
