"""A home's history: the type, and readers for Home Assistant's files and CASAS logs."""

from tonttu.home.history.model import History
from tonttu.home.history.reading import read_history
from tonttu.home.history.states import OFF, ON, UNAVAILABLE

__all__ = ["OFF", "ON", "UNAVAILABLE", "History", "read_history"]
