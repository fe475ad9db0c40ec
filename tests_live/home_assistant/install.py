"""Install Home Assistant, once, in the user's cache folder, and print its interpreter."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

PYTHON = "3.14"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")


def interpreter():
    """Return a Python that has Home Assistant, installing it if this is the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tonttu"
    folder = cache / f"home-assistant-{hashlib.sha256(REQUIREMENTS.read_bytes()).hexdigest()[:12]}"
    python, finished = folder / "bin/python", folder / "installed"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            print(f"Installing Home Assistant in {folder} (once).", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            _run(*_environment_maker(folder))
            _run(python, "-m", "pip", "install", "-qq", "--no-compile", "-r", REQUIREMENTS)
            finished.touch()
    return python


def _environment_maker(folder):
    if micromamba := shutil.which("micromamba"):
        packages = [f"python={PYTHON}", "pip"]
        return [micromamba, "create", "-qy", "-p", folder, "-c", "conda-forge", *packages]
    if python := shutil.which(f"python{PYTHON}"):
        return [python, "-m", "venv", folder]
    sys.exit(f"Home Assistant needs Python {PYTHON}: put python{PYTHON} or micromamba on PATH.")


def _run(*command):
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
        sys.exit(f"Home Assistant was not installed, as this failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    print(interpreter())
