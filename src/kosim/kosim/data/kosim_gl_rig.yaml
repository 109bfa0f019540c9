# KoSim-GL's rig: one camera straight down and four tilted 15 degrees outwards, image tops towards the nose.
# xyz_m is forward, right, down. The angles are those of AirSim's settings.
cameras:
  center: {width: 640, height: 480, hfov_deg: 30, xyz_m: [0, 0, 0], yaw_deg: 0, pitch_deg: -90, roll_deg: 0}
  front: {width: 640, height: 480, hfov_deg: 30, xyz_m: [1, 0, 0], yaw_deg: 0, pitch_deg: -75, roll_deg: 0}
  back: {width: 640, height: 480, hfov_deg: 30, xyz_m: [-1, 0, 0], yaw_deg: 180, pitch_deg: -75, roll_deg: 180}
  left: {width: 640, height: 480, hfov_deg: 30, xyz_m: [0, -1, 0], yaw_deg: -90, pitch_deg: -75, roll_deg: 90}
  right: {width: 640, height: 480, hfov_deg: 30, xyz_m: [0, 1, 0], yaw_deg: 90, pitch_deg: -75, roll_deg: -90}
