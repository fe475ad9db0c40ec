"""No container engine or Supervisor runs these files here, so they are held to the project."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer
import yaml

from tonttu.cli import app
from tonttu.web import Access

ROOT = Path(__file__).parents[2]
UNIT, DOCKERFILE, MANIFEST, IGNORED = (
    (ROOT / "deploy" / name).read_text()
    for name in ("tonttu.service", "Dockerfile", "config.yaml", "Dockerfile.dockerignore")
)


@pytest.mark.parametrize(
    "command",
    [
        shlex.split(re.search(r"^ExecStart=(.*) \$TONTTU_OPTIONS$", UNIT, re.M)[1]),
        json.loads(re.search("^ENTRYPOINT (.*)", DOCKERFILE, re.M)[1]),
    ],
    ids=["unit", "container"],
)
def test_the_command_line_is_one_that_tonttu_takes(command):
    _, name, *options = command
    context = typer.main.get_command(app).commands[name].make_context(name, options)
    assert context.params["port"] == Access().port


def test_the_app_has_the_projects_version_and_the_pages_port_and_publishes_none():
    manifest = yaml.safe_load(MANIFEST)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (manifest["version"], manifest["ingress_port"]) == (project["version"], Access().port)
    assert not {"ports", "host_network"} & manifest.keys()


def test_all_that_the_image_copies_is_there_and_is_sent_to_the_build():
    copied = {x for line in re.findall("^COPY (.*) ", DOCKERFILE, re.M) for x in line.split()}
    assert copied == set(re.findall("^!(.*)", IGNORED, re.M))
    assert all((ROOT / name).exists() for name in copied)
