"""Run the demo, the simulated service and the first example of each manual, as installed."""

import doctest
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import tonttu

ROOT = Path(__file__).parents[1]
TONTTU = Path(sys.executable).with_name("tonttu")

assert ROOT not in Path(tonttu.__file__).parents, "this is the checkout, not an installation"
subprocess.run([TONTTU, "demo"], check=True, stdout=subprocess.DEVNULL)
assert "<svg" in Path("tonttu-demo/report.html").read_text()

shutil.copytree(ROOT / "examples", "examples")
for page in sorted((ROOT / "docs").glob("*.md")):
    first = re.search(r"```python\n(>>> .*?)```", page.read_text(), re.DOTALL)
    if first and "gymnasium" not in first[1]:  # That is an optional extra.
        example = doctest.DocTestParser().get_doctest(first[1], {}, page.name, str(page), 0)
        assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
direct, front = build_opener(ProxyHandler({})), b""
with subprocess.Popen([TONTTU, "run", "--simulate", f"--port={port}"]) as service:
    try:
        deadline = time.monotonic() + 120
        while b"kitchen" not in front and service.poll() is None and time.monotonic() < deadline:
            time.sleep(0.5)
            with suppress(OSError):
                direct.open(f"http://127.0.0.1:{port}/health").close()
                front = direct.open(f"http://127.0.0.1:{port}/").read()
    finally:
        service.terminate()
assert b"kitchen" in front, "the simulated home's page never showed its rooms"
print(f"The installation works on Python {sys.version.split()[0]}.")
