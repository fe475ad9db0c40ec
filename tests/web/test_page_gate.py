import time

import pytest

from tonttu.web import gate
from tonttu.web.sections import SECTIONS

from .flat import TOKEN

PAGES = [path for section in SECTIONS for path in section.pages]
ACTIONS = [path for section in SECTIONS for path in section.actions]
CALLS = [(method, f"api/{path}") for section in SECTIONS for method, path in section.calls]
CHANGES = [*ACTIONS, *(path for method, path in CALLS if method == "POST")]
VIEWS = [*PAGES, *(path for method, path in CALLS if method == "GET")]
BEARER = {"Authorization": f"Bearer {TOKEN}"}
JSON = {"Content-Type": "application/json"}
SUPERVISOR = "127.0.0.2"


def sign_in(flat):
    return {"Cookie": flat.ask("sign-in", {"token": TOKEN}).headers["Set-Cookie"].split(";")[0]}


def test_a_foreign_host_gets_nothing(flat):
    for host in "other.example", "localhost.other.example", "127.0.0.1.other.example":
        for path in [*VIEWS, "health"]:
            reply = flat.ask(path, headers={"Host": host})
            assert reply.status == 421
            assert "hall" not in reply.html.lower()
        form = {"key": flat.ask("").key, "paused": "yes"}
        assert flat.ask("pause", form, {"Host": host}).status == 421
    assert flat.ask("", headers={"Host": "localhost:1234"}).status == 200


def test_no_change_is_made_without_the_forms_key(flat):
    for path in CHANGES:
        for key in {}, {"key": ""}, {"key": "guessed ä"}:
            assert flat.ask(path, {"paused": "yes", "name": "air", **key}).status == 403
        assert flat.ask(path, '{"name": "air"}', {"Content-Type": "text/plain"}).status == 403
        assert flat.ask(f"{path}?paused=yes&name=air").status == 405
    assert not flat.ask("health").json["paused"]


@pytest.mark.parametrize("site", ["cross-site", "same-site"])
def test_what_a_browser_marks_as_another_sites_is_refused(flat, site):
    marked = {"Sec-Fetch-Site": site}
    assert flat.ask("pause", {"key": flat.ask("").key, "paused": "yes"}, marked).status == 403
    assert flat.ask("api/goals/start", '{"name": "air"}', marked | JSON).status == 403


def test_an_unlocked_page_refuses_a_proxy(flat):
    reply = flat.ask("", headers={"X-Forwarded-For": "192.0.2.1"})
    assert (reply.status, "needs a token" in reply.text) == (403, True)


def test_every_answer_forbids_frames_scripts_and_caching(flat):
    for reply in flat.ask(""), flat.ask("nowhere"), flat.ask("pause", {}):
        policy = reply.headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in policy
        assert "script-src 'self';" in policy
        assert reply.headers["Cache-Control"] == "no-store"


def test_a_stranger_sees_nothing_of_the_home_nor_the_forms_key(start):
    flat = start(token=TOKEN)
    key = flat.ask("", headers=BEARER).key
    replies = [*map(flat.ask, VIEWS), *(flat.ask(path, {"key": key}) for path in CHANGES)]
    for reply in [*replies, flat.ask(f"?token={TOKEN}"), flat.ask("sign-in", {"token": ""})]:
        assert reply.status == 401
        assert not any(secret in reply.html for secret in (key, TOKEN, "Hall", "the flat"))
    assert flat.ask("health").json == {"ok": True}
    assert flat.ask("health", headers=BEARER).json["connected"]


def test_a_signed_in_browser_still_needs_the_forms_key(start):
    flat = start(token=TOKEN)
    cookie = sign_in(flat)
    assert flat.ask("pause", {"paused": "yes"}, cookie).status == 403
    key = flat.ask("", headers=cookie).key
    assert flat.ask("pause", {"paused": "yes", "key": key}, cookie).status == 303


def test_the_cookie_is_hidden_from_scripts_and_does_not_hold_the_token(start):
    flat = start(token=TOKEN)
    cookie = flat.ask("sign-in", {"token": TOKEN}, {"Origin": "https://x"}).headers["Set-Cookie"]
    assert all(part in cookie for part in ("HttpOnly", "SameSite=Lax", "Secure"))
    assert TOKEN not in cookie


def test_a_cookie_that_is_altered_or_old_is_refused(start, monkeypatch):
    flat = start(token=TOKEN)
    cookie = sign_in(flat)["Cookie"]
    name = cookie.partition("=")[0]
    for altered in cookie.replace("=1", "=2"), cookie[:-1], f"{name}=", f"{name}=x.y":
        assert flat.ask("", headers={"Cookie": altered}).status == 401
    assert flat.ask("", headers={"Cookie": cookie}).status == 200
    monkeypatch.setattr(gate, "SESSION_S", 0)
    assert flat.ask("", headers={"Cookie": cookie}).status == 401


def test_guessing_is_slowed_for_that_address_alone(start, monkeypatch):
    flat = start(token=TOKEN)
    guesses = [flat.ask("sign-in", {"token": f"guess {n}"}).status for n in range(11)]
    assert guesses == [401] * 10 + [429]
    assert flat.ask("", headers=BEARER).status == 429
    assert flat.ask("", headers=BEARER, source="127.0.0.3").status == 200
    monkeypatch.setattr(gate, "monotonic", lambda: time.monotonic() + 61)
    assert flat.ask("", headers=BEARER).status == 200


def test_an_app_trusts_the_supervisors_address_and_no_header(start):
    flat = start(supervisor=SUPERVISOR)
    ingress = {"X-Ingress-Path": "/api/hassio_ingress/abc", "X-Forwarded-For": SUPERVISOR}
    assert flat.ask("", headers=ingress).status == 403
    assert flat.ask("", headers={"Authorization": "Bearer "}).status == 403
    assert "Set-Cookie" not in flat.ask("sign-in", {"token": ""}).headers

    ingress |= {"Host": "assistant.example", "Origin": "null"}
    page = flat.ask("", headers=ingress, source=SUPERVISOR)
    assert "frame-ancestors 'self'" in page.headers["Content-Security-Policy"]
    assert flat.ask("pause", {"paused": "yes"}, ingress, source=SUPERVISOR).status == 403
    form = {"paused": "yes", "key": page.key}
    assert flat.ask("pause", form, ingress, source=SUPERVISOR).status == 303


@pytest.mark.parametrize(
    "back", ["//other.example", "https://other.example", "./../x", "a\r\nb: c"]
)
def test_a_form_leads_only_to_our_own_pages(flat, back):
    reply = flat.ask("pause", {"key": flat.ask("").key, "paused": "no", "back": back})
    assert reply.headers["Location"].startswith("./?said=")


def test_a_link_cannot_make_the_page_say_something(flat):
    assert "Call this number" not in flat.ask("?said=Call+this+number").text


@pytest.mark.parametrize(
    ("body", "status"),
    [("[1]", 400), ("{", 400), (b"\xff", 400), ("[" * 100_000, 400), (" " * (2**20 + 1), 413)],
    ids=["list", "cut short", "not UTF-8", "deep", "large"],
)
def test_a_malformed_call_gets_a_sentence(flat, body, status):
    reply = flat.ask("api/goals/start", body, JSON)
    assert (reply.status, list(reply.json)) == (status, ["error"])
