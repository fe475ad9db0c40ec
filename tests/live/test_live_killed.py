import json
import subprocess
import sys
from pathlib import Path


def test_a_hundred_kills_lose_nothing_confirmed_and_repeat_nothing(tmp_path):
    script = Path(__file__).with_name("killed.py")
    done = subprocess.run([sys.executable, script, tmp_path, "100"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert min(counts[kind] for kind in ("command", "hold", "mode", "answer")) >= 20
