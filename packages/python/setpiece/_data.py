"""An instance as a test sees it, and `up` for any test runner or script."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ._helper import Helper, Report, helper, tell


@dataclass(frozen=True)
class Login:
    """What it takes to act as one user. Its `repr` shows no secret, since pytest prints that."""

    headers: dict[str, str] = field(repr=False)
    """The headers that log a request in. The cookies are one of them."""
    storage_state: Any = field(repr=False)
    """Cookies and local storage, as Playwright takes them."""
    extra_headers: dict[str, str] = field(repr=False)
    """What a browser needs beside `storage_state`."""
    origin: str | None
    """The only origin that may be sent the headers."""


class Records(dict[str, Any]):
    """Reading an alias that is not there raises a `KeyError` with the helper's reason."""

    def __init__(self, reply: Any) -> None:
        super().__init__(reply["records"] or {})
        self._uncertain: dict[str, str] = reply["uncertainRecords"]
        self._unknown: str = reply["unknownRecord"]

    def __missing__(self, alias: str) -> NoReturn:
        __tracebackhide__ = True
        if alias in self._uncertain:
            raise KeyError(f"the record `{alias}` is not certain: {self._uncertain[alias]}")
        raise KeyError(f"there is no record `{alias}`: {self._unknown}")


class Data:
    """One instance of a scenario."""

    def __init__(self, owner: Helper, reply: Any) -> None:
        self._helper = owner
        self._has_default_login = reply["login"] is not None
        self.id: str = reply["id"]
        """The instance's id, which is the recipe's `{{testRunId}}`."""
        self.short_id: str = reply["shortId"]
        self.scenario: str = reply["scenario"]
        self.base_url: str = reply["baseUrl"] or ""
        """Where the app runs."""
        self.records: Mapping[str, Any] = Records(reply)
        """Each alias's row, or its list of rows."""
        self.variables: dict[str, Any] = reply["variables"] or {}
        self.refs: dict[str, Any] = reply["refs"] or {}
        """All rows by model, as the endpoint returned them."""
        self.auth: Any = reply["auth"]
        self.metadata: Any = reply["metadata"]

    def __repr__(self) -> str:
        return f"<instance {self.id} of {self.scenario}>"

    def login(self, alias: str | None = None) -> Login:
        """The login of the record with this alias. With none, the login that a test starts with."""
        __tracebackhide__ = True
        reply = self._helper.send("login", instance=self.id, alias=alias)
        return Login(reply["headers"], reply["storageState"], reply["extraHeaders"], reply["origin"])

    def _give_back(self, failed: bool) -> Report:
        report: Report = self._helper.send("down", instance=self.id, failed=failed)
        return report


class Instance(Data):
    """An instance that its caller removes, with `down()` or at the end of a `with` block."""

    def down(self, failed: bool = False) -> None:
        """Returns when the data is gone. With `failed`, it is kept if `SETPIECE_KEEP_ON_FAILURE` says so."""
        tell(self._give_back(failed))

    def __enter__(self) -> "Instance":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.down(failed=isinstance(error, Exception))


def up(scenario: str, variables: Mapping[str, object] | None = None, *, test: str | None = None) -> Instance:
    """Makes an instance. It is removed by `down()`, or else when this process ends."""
    owner = helper()
    wanted = {"scenario": scenario, "variables": dict(variables or {})}
    return Instance(owner, owner.send("up", wanted=wanted, test=test))
