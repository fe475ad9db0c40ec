import socket

import pytest

from tonttu.core import InputError
from tonttu.web import Access

TOKEN = "0123456789abcdef"


@pytest.fixture(autouse=True)
def bare_environment(monkeypatch):
    for name in "TONTTU_PAGE_TOKEN", "SUPERVISOR_TOKEN":
        monkeypatch.delenv(name, raising=False)


def test_the_default_is_loopback():
    assert Access.choose() == Access("127.0.0.1", 8099)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "hub.example", "localhost.example"])
def test_any_other_address_needs_a_token(host, monkeypatch):
    for blank in "", "  ":
        monkeypatch.setenv("TONTTU_PAGE_TOKEN", blank)
        with pytest.raises(InputError, match="needs a token; set TONTTU_PAGE_TOKEN"):
            Access.choose(host=host)
    monkeypatch.setenv("TONTTU_PAGE_TOKEN", TOKEN)
    assert Access.choose(host=host).token == TOKEN


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST", "127.0.0.2", "::1", "[::1]"])
def test_loopback_needs_none(host):
    assert Access.choose(host=host).is_open


def test_a_name_for_a_proxy_needs_a_token():
    with pytest.raises(InputError, match="needs a token"):
        Access.choose(names=["tonttu.example"])


@pytest.mark.parametrize("typed", ["Hub.Example", "hub.example:443", "https://hub.example/tonttu/"])
def test_a_name_may_be_typed_as_the_browser_shows_it(typed, monkeypatch):
    monkeypatch.setenv("TONTTU_PAGE_TOKEN", TOKEN)
    assert Access.choose(names=[typed]).names == {"hub.example"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_is_read_as_editors_save_it(tmp_path, encoding):
    (path := tmp_path / "token").write_bytes(f"{TOKEN}\r\n\r\n".encode(encoding))
    assert Access.choose(token_file=path).token == TOKEN


def test_an_empty_token_file_does_not_leave_the_page_open(tmp_path):
    (path := tmp_path / "token").write_text("\n")
    with pytest.raises(InputError, match="should hold the page's token"):
        Access.choose(token_file=path)


def test_no_message_holds_the_token(tmp_path):
    assert TOKEN not in repr(Access(token=TOKEN))
    for mistake in (
        lambda: Access(token=TOKEN[:15]),
        lambda: Access.choose(token_file=tmp_path / TOKEN),
    ):
        with pytest.raises(InputError) as refusal:
            mistake()
        assert TOKEN[:15] not in str(refusal.value)


def test_an_app_trusts_the_supervisor_in_place_of_a_token(monkeypatch):
    monkeypatch.setenv("SUPERVISOR_TOKEN", "given by the Supervisor")
    access = Access.choose(host="0.0.0.0")
    assert (access.supervisor, access.token, access.is_open) == ("172.30.32.2", None, False)


def test_with_a_token_it_answers_to_addresses_and_its_own_names():
    access = Access(token=TOKEN, names=frozenset(["hub.example"]))
    machine = socket.gethostname().partition(".")[0]
    assert all(map(access.answers_to, ["192.0.2.1:8099", "HUB.example.", f"{machine}.local:8099"]))
    foreign = [
        "",
        "other.example",
        "hub.example.other",
        "x@hub.example",
        "hub.example/x",
        "[",
        ":x",
    ]
    assert not any(map(access.answers_to, foreign))


def test_a_port_in_use_is_said_plainly(start):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with pytest.raises(InputError, match=f"port {port}: address already in use; give another"):
            start(port=port)
