"""Holding back Python's cycle collector during long stretches of work.

A long load or run makes many objects that live on and are never garbage. The collector's repeated
passes over them can take a third of the time.
"""

import gc

_MOST = 1_000_000  # New objects after which a held collector makes a pass all the same.


class Hold:
    """Call `hold` now and then during the work, and `release` after it; or use it in `with`."""

    def __init__(self) -> None:
        self.held = False

    def hold(self) -> None:
        if gc.isenabled():
            gc.disable()
            self.held = True
        elif self.held and gc.get_count()[0] > _MOST:
            gc.collect(0)

    def release(self) -> None:
        if self.held:
            self.held = False
            gc.enable()

    def __enter__(self) -> None:
        self.hold()

    def __exit__(self, *error: object) -> None:
        self.release()
