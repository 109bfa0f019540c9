"""Point the ROS 2 wheels' CMake files at this Python's headers instead of those of the machine that built them."""

import re
import sys
import sysconfig
from pathlib import Path

import numpy as np

HEADERS = f"{sysconfig.get_path('include')};{np.get_include()}"

for path in Path(sys.prefix, "share").glob("*/cmake/*rosidl_generator_pyExport.cmake"):
    path.write_text(re.sub(r'/opt/python/[^"]*', lambda _: HEADERS, path.read_text()))
