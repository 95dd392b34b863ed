"""A service's settings, which are its environment variables."""

import os
import sys
from pathlib import Path

APP = Path(__file__).parent
ROOT = APP.parent


def setting(name: str, default: str = "") -> str:
    return os.environ.get(name) or default or sys.exit(f"cannot start: {name} is not set")
