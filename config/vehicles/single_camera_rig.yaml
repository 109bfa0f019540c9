# One camera needs a wide lens to see enough ground. The top of its image is towards the nose.
# A calibrated camera_info replaces the size and hfov_deg.
cameras:
  down: {width: 1280, height: 960, hfov_deg: 80, xyz_m: [0, 0, 0], yaw_deg: 0, pitch_deg: -90, roll_deg: 0}
