"""`python -m setpiece`, for an environment whose scripts are not on the path."""

import os
import sys

from ._binary import binary_path

os.execv(binary_path(), ["setpiece", *sys.argv[1:]])
