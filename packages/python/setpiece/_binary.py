"""Finding the `setpiece` binary that the wheel has installed."""

import os
from pathlib import Path


def binary_path() -> Path:
    if named := os.environ.get("SETPIECE_BINARY"):
        return Path(named).absolute()
    # This import is slow, and a suite with no scenario has no need of it.
    from importlib.metadata import distributions

    site_packages = Path(__file__).parent.parent
    # The installer's list of files says where the scripts went, except after `pip install --target`.
    candidates = []
    for distribution in distributions(name="setpiece", path=[str(site_packages)]):
        candidates += [site_packages / file for file in distribution.files or [] if file.name == "setpiece"]
    candidates.append(site_packages / "bin" / "setpiece")
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise FileNotFoundError("it is not installed; install the wheel again, or set SETPIECE_BINARY")
