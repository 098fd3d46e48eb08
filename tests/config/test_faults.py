import subprocess
import sys

from tests.config.homes import ROOT


def test_nothing_is_lost_or_doubled_when_each_part_is_killed():
    command = [sys.executable, "-m", "benchmarks.faults", "--kills", "5", "--outage", "1"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr[-5000:]
    assert run.stdout.count(": met)") == 12
