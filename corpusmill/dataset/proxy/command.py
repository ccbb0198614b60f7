"""A user's own trainer: a command that reads the dataset and writes metrics."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from math import isfinite
from pathlib import Path

from corpusmill.core.errors import BuildError

_MOST_METRICS = 1000


def run_trainer(key: str, command: str, root: Path, places: Mapping[str, object]) -> dict[str, float]:
    """`places` fill the command's braces. The trainer's output goes to the terminal."""
    place = re.compile(rf"\{{({'|'.join(places)})\}}")
    words = [place.sub(lambda found: str(places[found[1]]), word) for word in shlex.split(command)]
    try:
        status = subprocess.run(words, cwd=root, stdin=subprocess.DEVNULL).returncode
    except OSError as error:
        raise BuildError(f"{key}: cannot run {words[0]}: {error.strerror}.") from None
    if status:
        raise BuildError(f"{key} failed with status {status} on seed {places['seed']}. Its output is above.")
    try:
        written = json.loads(Path(str(places["metrics"])).read_bytes())
    except OSError:
        raise BuildError(f"{key} did not write the file {{metrics}}.") from None
    except ValueError as error:
        raise BuildError(f"{key} did not write JSON to {{metrics}}: {error}.") from None
    metrics = dict(_numbers(written, "")) if isinstance(written, dict) else {}
    if not 0 < len(metrics) <= _MOST_METRICS:
        raise BuildError(f'{key} must write an object of 1 to {_MOST_METRICS:,} numbers, such as {{"loss": 3.2}}.')
    if wrong := [name for name, value in metrics.items() if not isfinite(value)]:
        raise BuildError(f"{key} gave {metrics[wrong[0]]} for '{wrong[0]}' on seed {places['seed']}.")
    return metrics


def _numbers(values: Mapping[str, object], prefix: str) -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float) and not isinstance(value, bool):
            yield prefix + name, float(value)
