"""The `scenario` marker and the `data` fixture."""

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from ._data import Data
from ._helper import LEFT_BEHIND, Report, SetpieceError, finish, helper

NEXT_TEST = pytest.StashKey[pytest.Item | None]()
HAS_FAILED = pytest.StashKey[bool]()
REPORT = pytest.StashKey[Report]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "scenario(name, **variables): give the test a new instance of this scenario")
    config.stash[REPORT] = Report(notes=[], failures=[])
    # A plugin that is registered now comes after pytest-playwright, so its `context` wins.
    if config.pluginmanager.has_plugin("playwright"):
        config.pluginmanager.import_plugin("setpiece._playwright")


def wanted_by(test: pytest.Item | None) -> dict[str, object] | None:
    marker = test.get_closest_marker("scenario") if test else None
    if marker is None or len(marker.args) != 1:
        return None
    return {"scenario": marker.args[0], "variables": marker.kwargs}


@pytest.fixture(autouse=True)
def _setpiece_instance(request: pytest.FixtureRequest) -> Iterator[Data | None]:
    test, config = request.node, request.config
    wanted = wanted_by(test)
    if wanted is None:
        if test.get_closest_marker("scenario"):
            pytest.fail('the marker takes one name, and then variables: scenario("NAME", cents=0)', pytrace=False)
        yield None
        return
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    suite = {"workers": workers, "next": wanted_by(test.stash.get(NEXT_TEST, None))}
    try:
        owner = helper(config.invocation_params.dir)
        data = Data(owner, owner.send("up", wanted=wanted, test=test.nodeid, suite=suite))
    except SetpieceError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    test.user_properties.append(("setpiece", data.id))
    test.add_report_section("setup", "setpiece", f"instance {data.id}")
    yield data
    # A teardown that has failed is reported when the session ends, where no rerun can hide it.
    notes = data._give_back(test.stash.get(HAS_FAILED, False))["notes"]
    config.stash[REPORT]["notes"] += [f"{test.nodeid}: {note}" for note in notes]
    test.stash[HAS_FAILED] = False


@pytest.fixture
def setpiece_data(_setpiece_instance: Data | None) -> Data:
    """The test's instance. It is the same as `data`, for suites that have a `data` of their own."""
    if _setpiece_instance is None:
        pytest.fail('this test needs a scenario: add @pytest.mark.scenario("NAME")', pytrace=False)
    return _setpiece_instance


@pytest.fixture
def data(setpiece_data: Data) -> Data:
    """The instance of the scenario that the test's `scenario` marker names."""
    return setpiece_data


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    item.stash[NEXT_TEST] = nextitem


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        item.stash[HAS_FAILED] = True
    return report


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    """With xdist, the main process hears here what a worker's helper has reported."""
    report = getattr(node, "workeroutput", {}).pop("setpiece", None)
    if report:
        add_report(node.config, report)


# After a Ctrl-C, pytest's own hook of this name tears the last test's fixtures down, and has to come first.
@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    add_report(config, finish())
    if hasattr(config, "workeroutput"):
        config.workeroutput["setpiece"] = config.stash[REPORT]
    if config.stash[REPORT]["failures"] and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def add_report(config: pytest.Config, report: Report) -> None:
    config.stash[REPORT]["notes"] += report["notes"]
    config.stash[REPORT]["failures"] += report["failures"]


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    report = config.stash[REPORT]
    if report["notes"] or report["failures"]:
        terminalreporter.section("setpiece")
    for note in report["notes"]:
        terminalreporter.line(note)
    if report["failures"]:
        terminalreporter.line("\n".join([LEFT_BEHIND, *report["failures"]]), red=True)
