# After `make setup`, `source scripts/env.sh` in bash gives a shell in which kosim, ros2 and pytest find the workspace.
_kosim_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$_kosim_root/.venv/bin/activate" || return

if [ -n "${ROS_DISTRO:-}" ]; then
    # The ros2 command runs the system's Python, and the launch files need our dependencies in it.
    PYTHONPATH=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')${PYTHONPATH:+:$PYTHONPATH}
    export PYTHONPATH
elif [ -d "$VIRTUAL_ENV/share/ament_index" ]; then
    export AMENT_PREFIX_PATH=$VIRTUAL_ENV${AMENT_PREFIX_PATH:+:$AMENT_PREFIX_PATH}
    export CMAKE_PREFIX_PATH=$VIRTUAL_ENV${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
fi

if [ "${1:-}" != --no-overlay ] && [ -f "$_kosim_root/install/local_setup.bash" ]; then
    # colcon's script runs Python unquoted, which fails if the checkout's path has a space.
    COLCON_PYTHON_EXECUTABLE=$(readlink -f "$VIRTUAL_ENV/bin/python") source "$_kosim_root/install/local_setup.bash"
fi
unset _kosim_root
