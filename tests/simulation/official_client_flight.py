"""Run in the official client's own environment: flies against the port given, and prints what it saw as JSON."""

import json
import sys

import airsim

client = airsim.MultirotorClient("127.0.0.1", int(sys.argv[1]), timeout_value=60)
client.confirmConnection()
client.enableApiControl(True)
client.armDisarm(True)
client.takeoffAsync().join()
lifted_m = -client.simGetVehiclePose().position.z_val
client.moveToZAsync(-120, 15).join()
path = [airsim.Vector3r(60, 0, -120), airsim.Vector3r(60, 80, -120)]
arrived = client.moveOnPathAsync(
    path, 12, drivetrain=airsim.DrivetrainType.ForwardOnly, yaw_mode=airsim.YawMode(False, 0)
).get()
client.simPause(True)

images = client.simGetImages([airsim.ImageRequest(name, airsim.ImageType.Scene, False, False) for name in sys.argv[2:]])
kinematics, place = client.getMultirotorState().kinematics_estimated, client.getGpsData().gnss.geo_point
seen = {
    "lifted_m": lifted_m,
    "arrived": arrived,
    "position_ned_m": list(kinematics.position),
    "pitch_roll_yaw_rad": airsim.to_eularian_angles(client.getImuData().orientation),
    "lat_lon_deg": [place.latitude, place.longitude],
    "altitude_m": client.getBarometerData().altitude,
    "range_m": client.getDistanceSensorData("kosim_range").distance,
    "field_gauss": list(client.getMagnetometerData().magnetic_field_body),
    "fov_deg": client.simGetCameraInfo("center").fov,
    "images": {image.camera_name: [image.height, image.width, image.image_data_uint8.hex()] for image in images},
    "png": client.simGetImages([airsim.ImageRequest("center", airsim.ImageType.Scene)])[0].image_data_uint8.hex(),
}
print(json.dumps(seen))
