"""Fresh test data for each test, always cleaned up."""

from ._data import Data, Instance, Login, up
from ._helper import SetpieceError

__all__ = ["Data", "Instance", "Login", "SetpieceError", "up"]
