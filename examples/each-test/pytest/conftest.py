import os
from typing import Any

import pytest


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args: dict[str, Any]) -> dict[str, Any]:
    """With no CHROMIUM_PATH, Playwright uses the browser that `playwright install chromium` gets."""
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    return browser_type_launch_args | {"executable_path": os.environ.get("CHROMIUM_PATH"), "args": quiet}
