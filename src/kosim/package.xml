<?xml version="1.0"?>
<package format="3">
  <name>kosim</name>
  <version>0.1.0</version>
  <description>The core of KoSim, with no ROS import. Its Python dependencies are in pyproject.toml.</description>
  <maintainer email="maintainers@kosim.invalid">KoSim maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>ament_cmake_python</buildtool_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
