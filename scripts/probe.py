"""Print what the Makefile needs to know of this machine: where ROS 2 comes from, a digest, and the numpy to use."""

import hashlib
import os
import platform
import sys
from importlib.metadata import distributions
from pathlib import Path

WHEEL_PYTHONS = ((3, 10), (3, 11), (3, 12), (3, 13))
WHEEL_GLIBC = (2, 28)


def wheels_fit() -> bool:
    libc, version = platform.libc_ver()
    return (
        (platform.system(), platform.machine(), libc) == ("Linux", "x86_64", "glibc")
        and tuple(map(int, version.split("."))) >= WHEEL_GLIBC
        and sys.version_info[:2] in WHEEL_PYTHONS
    )


def numpy_of_ros() -> str:
    """A requirement for the major version of the first numpy outside our own environment."""
    outside = [entry for entry in sys.path if not Path(entry).is_relative_to(Path.cwd() / ".venv")]
    found = [numpy.version for numpy in distributions(name="numpy", path=outside)]
    return f"numpy=={found[0].split('.')[0]}.*" if found else "numpy"


if sys.version_info[:2] >= WHEEL_PYTHONS[0]:
    distro = os.environ.get("ROS_DISTRO")
    ros = "sourced" if distro else "wheels" if wheels_fit() else "none"
    # A virtual environment holds absolute paths, so one that has moved is made again.
    digest = hashlib.sha256(repr((ros, distro, sys.version_info[:2], Path.cwd())).encode()).hexdigest()[:8]
    print(ros, digest, numpy_of_ros() if distro else "numpy")
