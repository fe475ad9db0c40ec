import subprocess
import sys

import pytest

CALLER = """
from tonttu.core.kernels import kernel
from sample import scaling
from sample.adding import add
from sample.numbers import START

@kernel
def answer():
    return scaling.scale(add(START))
"""
CALLEE = "from tonttu.core.kernels import inner\n@inner\ndef {}(x):\n    return x {}\n"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "sample"
    folder.mkdir()
    (folder / "caller.py").write_text(CALLER)
    (folder / "adding.py").write_text(CALLEE.format("add", "+ 2"))
    (folder / "scaling.py").write_text(CALLEE.format("scale", "* 3"))
    (folder / "numbers.py").write_text("START = 1")
    return folder


def run(package):
    """Return the kernel's answer in a new process, and whether that said it was compiling."""
    program = "from sample.caller import answer; print(answer())"
    done = subprocess.run(
        [sys.executable, "-Bc", program],
        cwd=package.parent,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), "compiling" in done.stderr


def test_a_kernel_is_compiled_once_and_again_when_anything_in_it_changes(package):
    assert run(package) == (9, True)
    assert run(package) == (9, False)
    (package / "adding.py").write_text(CALLEE.format("add", "+ 4"))
    assert run(package) == (15, True)
    (package / "scaling.py").write_text(CALLEE.format("scale", "* 5"))
    assert run(package) == (25, True)
    (package / "numbers.py").write_text("START = 2")
    assert run(package) == (30, True)
