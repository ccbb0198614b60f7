"""What every benchmark needs: the test data, the peers' environment, and the cost of a whole process tree."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
DATA = Path(os.environ.get("CORPUSMILL_TEST_DATA", REPOSITORY.parent / "shared" / "data"))


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float  # of the largest process
    output: str


def run(*command: object, cwd: Path | None = None) -> Cost:
    """Counts every process that the command starts and waits for."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(REPOSITORY)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    output = process.stdout.read() if process.stdout else ""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{output[-4000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, usage.ru_maxrss / 1024, output)


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of several calls in this process, which leaves out compiling and loading."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def peer_python() -> Path:
    """The Python of the peers' environment, which is made on first use."""
    folder = Path(os.environ.get("CORPUSMILL_PEERS", REPOSITORY / ".venv-peers"))
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    requirements = Path(__file__).with_name("requirements-peers.txt")
    if not installed.exists() or installed.read_text() != requirements.read_text():
        run(sys.executable, "-m", "uv", "venv", "--clear", "--python", sys.executable, folder)
        run(sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode", "--python", python, "-r", requirements)
        installed.write_text(requirements.read_text())
    return python
