import socket

import pytest
import typer
from typer.testing import CliRunner

from tonttu.cli.init import init
from tonttu.core import InputError, TonttuError
from tonttu.home.config import read_home
from tonttu.live.connecting import open_link

from .driving import Driven
from .fake_home_assistant import TOKEN


def run_init(*arguments):
    app = typer.Typer()
    app.command()(init)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def test_init_writes_all_that_run_needs_but_the_token(fake, tmp_path):
    path, token = tmp_path / "home.toml", tmp_path / "token.txt"
    token.write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    fake.add("binary_sensor.pir", device_class="motion")
    fake.add("binary_sensor.tonttu_hall_occupancy", device_class="occupancy")
    fake.add("light.hall_status")
    fake.add("person.resident", "home")
    fake.answers["config/area_registry/list"] = [{"area_id": "a", "name": 'Hall "]\n'}]
    fake.answers["config/entity_registry/list"] = [
        {"entity_id": "binary_sensor.pir", "area_id": "a"},
        {"entity_id": "light.hall_status", "entity_category": "config"},
        {
            "entity_id": "binary_sensor.tonttu_hall_occupancy",
            "platform": "mqtt",
            "unique_id": "tonttu_tonttu_hall",
        },
    ]
    output = run_init("--url", fake.url, "--secret-file", token, "--home", path)
    home = read_home(path)
    assert home.entity_ids == {"binary_sensor.pir", "light.hall", "person.resident"}
    assert (list(home.rooms), home.timezone, home.latitude) == (["hall"], "America/Chicago", 41.88)
    assert "Next: tonttu run --home" in output
    assert TOKEN not in path.read_text() + output
    with Driven(open_link(home)) as driven:
        assert driven.announcements


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("http://127.0.0.1:{closed}", "nothing answers there"),
        ("mqtt://127.0.0.1:{closed}", "cannot be reached"),
        ("{fake}/lovelace", "status 404"),
        ("https://127.0.0.1:{port}", "does not speak TLS"),
        ("127.0.0.1:{port}", "should look like http://"),
        ("http://127.0.0.1:port", "should look like http://"),
        ("mqtt://me:{token}@127.0.0.1:{closed}", "may not hold a secret"),
    ],
)
def test_a_wrong_url_gets_its_cause(fake, closed_port, tmp_path, monkeypatch, url, fault):
    monkeypatch.setenv("TONTTU_TOKEN", TOKEN)
    port = fake.url.rpartition(":")[2]
    url = url.format(closed=closed_port, fake=fake.url, port=port, token=TOKEN)
    with pytest.raises(TonttuError, match=fault) as caught:
        run_init("--url", url, "--home", tmp_path / "home.toml")
    assert TOKEN not in str(caught.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("variable", "file", "fault"),
    [
        ("", None, "needs a token"),
        (f"Bearer {TOKEN}", None, "the token alone"),
        ("", TOKEN * 30, "does not exist"),
    ],
)
def test_a_misplaced_token_is_explained_and_not_shown(fake, monkeypatch, variable, file, fault):
    monkeypatch.setenv("TONTTU_TOKEN", variable)
    with pytest.raises(InputError, match=fault) as caught:
        run_init("--url", fake.url, *(["--secret-file", file] if file else []))
    assert TOKEN not in str(caught.value)


def test_a_certificate_is_never_ignored(tmp_path):
    (path := tmp_path / "ca.pem").write_text("no certificate")
    with pytest.raises(InputError, match=r"ca\.pem: cannot be used as a certificate"):
        open_link(None, url="mqtts://127.0.0.1", ca_file=path)


def test_as_an_app_it_goes_through_the_supervisor(monkeypatch):
    with pytest.raises(InputError, match="give --url"):
        open_link(None)
    monkeypatch.setenv("SUPERVISOR_TOKEN", TOKEN)
    assert open_link(None).name == "Home Assistant at http://supervisor/core"
