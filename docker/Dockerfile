# KoSim on a full ROS 2. From the repository's root:
#   docker build -f docker/Dockerfile -t kosim .
#   docker run --rm -it --shm-size=1g -v "$PWD/out:/kosim/out" kosim
ARG DISTRO=jazzy
FROM ros:${DISTRO}-ros-base

RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        g++ make python3-dev python3-venv "ros-${ROS_DISTRO}-geographic-msgs" "ros-${ROS_DISTRO}-message-filters" \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /kosim
COPY . .
SHELL ["bash", "-c"]
RUN source "/opt/ros/${ROS_DISTRO}/setup.bash" && PIP_NO_CACHE_DIR=1 make setup

ENTRYPOINT ["/ros_entrypoint.sh", "bash", "-c", "source scripts/env.sh && exec \"$@\"", "kosim"]
CMD ["ros2", "launch", "kosim_bringup", "sim_flight.launch.py"]
