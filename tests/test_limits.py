"""Input past a stated limit is refused, in a process with caps on its memory and CPU time."""

import json
import os
import subprocess
import sys

import pytest

from tests.past_limits import CASES


@pytest.mark.heavy
@pytest.mark.thorough
def test_input_past_each_limit_is_refused():
    command = [sys.executable, "-m", "tests.past_limits"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"POLARS_MAX_THREADS": "1"})
    assert done.returncode == 0, done.stdout[-500:] + done.stderr
    outcomes = dict(map(json.loads, done.stdout.splitlines()))
    assert {name: outcomes[name] for name, (refusal, _) in CASES.items() if refusal not in outcomes[name]} == {}
