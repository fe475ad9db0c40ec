"""What every engine shares: errors, text files, limits and the timer queue."""

from tonttu.core.cells import csv_cell
from tonttu.core.errors import (
    InputError,
    LimitError,
    ModelError,
    Place,
    TonttuError,
    blamed_on,
    did_you_mean,
    printable,
)
from tonttu.core.limits import Limit
from tonttu.core.text import read_text, write_files
from tonttu.core.timers import TimerQueue

__all__ = [
    "InputError",
    "Limit",
    "LimitError",
    "ModelError",
    "Place",
    "TimerQueue",
    "TonttuError",
    "blamed_on",
    "csv_cell",
    "did_you_mean",
    "printable",
    "read_text",
    "write_files",
]
