"""The manual's links, commands and settings. Its `>>>` examples run as doctests."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import tomlkit
from typer.main import get_command
from typer.testing import CliRunner

from tonttu.cli import app
from tonttu.home.config import read_home
from tonttu.home.controller import build_agent

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# What the pages' fragments of home.toml take for granted.
HOME = """
timezone = "UTC"
rooms.living = { motion = ["binary_sensor.living"], lights = ["light.living_room"] }
"""


def blocks(page, *languages):
    return [text for language, text in BLOCK.findall(page.read_text()) if language in languages]


def commands(page):
    """Return the page's `tonttu` commands, but for synopses."""
    text = "".join(blocks(page, "sh", "console")).replace("\\\n", "")
    lines = re.findall(r"^ *(?:\$ )?tonttu (.*)", text, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if "[" not in line]


def pages_with(find):
    found = [page for page in PAGES if find(page)]
    return pytest.mark.parametrize("page", found, ids=[page.name for page in found])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pages_with(bool)
def test_each_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    assert [x.name for x in PAGES[1:] if f"(docs/{x.name})" not in PAGES[0].read_text()] == []


@pages_with(commands)
def test_each_command_takes_the_options_that_it_is_shown_with(page):
    for words in commands(page):
        command = get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context("tonttu", words).args == []


def on_examples(page):
    return [words for words in commands(page) if any(x.startswith("examples/") for x in words)]


@pages_with(on_examples)
def test_each_command_on_an_example_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for words in on_examples(page):
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0
        assert result.stdout


def merged(first, second):
    if not isinstance(first, dict):
        return second
    return first | {key: merged(first.get(key), value) for key, value in second.items()}


@pages_with(lambda page: blocks(page, "toml"))
def test_a_pages_settings_make_a_home_that_runs(page, tmp_path):
    settings = tomllib.loads(HOME)
    for text in blocks(page, "toml"):
        settings = merged(settings, tomllib.loads(text))
    (tmp_path / "home.toml").write_text(tomlkit.dumps(settings))
    for name, text in zip(settings.get("rules", ()), blocks(page, "lisp"), strict=False):
        (tmp_path / name).write_text(text)
    assert build_agent(read_home(tmp_path / "home.toml"), None).deciders
