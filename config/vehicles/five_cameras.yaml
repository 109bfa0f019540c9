# KoSim-GL's five cameras on a PX4 vehicle. Copy this file, and change the topics to those of your drivers.
# rig: my_rig.yaml    # For any other lenses or mounting. Relative to this file.
cameras:
  center: /cameras/center/image_raw
  front: /cameras/front/image_raw
  back: /cameras/back/image_raw
  left: /cameras/left/image_raw
  right: /cameras/right/image_raw
reliable_images: false    # true loses fewer frames, but hears only drivers that publish reliably.

imu: /mavros/imu/data
height_source: rel_alt    # Above take-off. With PX4, altitude.relative is the same height with a stamp.

grouping:
  max_spread_s: 0.02    # The cameras share a trigger. At 30 m/s this is 0.6 m.

# Unused until the launch argument `autopilot` asks for it.
autopilot:
  link: udpin:127.0.0.1:14560
