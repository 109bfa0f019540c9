# One camera looking straight down on an ArduPilot vehicle. Copy this file and its rig, and change both.
rig: single_camera_rig.yaml
cameras:
  down: /camera/image_raw

imu: /mavros/imu/data
height_source: rel_alt    # ArduPilot has nothing on /mavros/altitude.

# Unused until the launch argument `autopilot` asks for it.
autopilot:
  link: /dev/ttyTHS1
  baud: 921600
