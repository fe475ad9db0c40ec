from contextlib import ExitStack

import pytest

from .flat import running_flat


@pytest.fixture
def start(tmp_path):
    """A function that starts the flat, given `running_flat`'s options."""
    with ExitStack() as stack:
        yield lambda *home, **options: stack.enter_context(running_flat(tmp_path, *home, **options))


@pytest.fixture
def flat(start):
    return start()
