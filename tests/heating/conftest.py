from contextlib import ExitStack

import pytest

from tonttu.home.config import read_home
from tonttu.live.store import Store

from .heated import HOME, Study, made_up_model


@pytest.fixture
def home_with(tmp_path):
    """A function from more lines for the study's thermostat to the home."""

    def read(more="", text=HOME):
        (tmp_path / "home.toml").write_text(text + more)
        return read_home(tmp_path / "home.toml")

    return read


@pytest.fixture
def study(tmp_path, home_with):
    """A function that starts a `Study`. `model` makes its model from its home."""
    with ExitStack() as stack:

        def start(more="", model=made_up_model, **options):
            home, path = home_with(more), tmp_path / f"{len(list(tmp_path.glob('*.db')))}.db"
            return Study(stack.enter_context(Store(path)), home, model and model(home), **options)

        yield start
