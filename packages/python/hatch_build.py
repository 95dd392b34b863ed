"""Puts the binary in the wheel as a script, and marks the wheel as one for this platform."""

import os
import platform
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BinaryHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["shared_scripts"] = {os.environ["SETPIECE_WHEEL_BINARY"]: "setpiece"}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag()}"


def platform_tag() -> str:
    machine = platform.machine()
    if platform.system() == "Darwin":
        return f"macosx_11_0_{machine}"
    library, version = platform.libc_ver()
    if library != "glibc":
        return f"linux_{machine}"
    # A binary needs a glibc as new as the one it was built with.
    major, minor = version.split(".")[:2]
    return f"manylinux_{major}_{minor}_{machine}"
