import os
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.scenario("overdue")
ENDING = os.environ.get("ENDING")


@pytest.mark.timeout(0.3 if ENDING == "time-out" else 120, func_only=True)
def test_it_ends_badly():
    assert ENDING != "fail"
    Path("waiting").write_text(str(os.getpid()))
    while not Path("go-on").exists():
        time.sleep(0.05)


@pytest.mark.parametrize("number", range(5))
def test_it_passes(data, number):
    assert len(data.records["orders"]) == 2
