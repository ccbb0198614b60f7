"""What every benchmark needs: the test data, the peers' environment, and the cost of a whole process tree."""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).parents[1]
DATA = Path(os.environ.get("CORPUSMILL_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": str(REPOSITORY),
    "CORPUSMILL_COMPILE_AHEAD": "0",  # no process may escape the count
}


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float  # of the largest process
    worker_megabytes: float
    output: str


def run(*command: object, cwd: Path | None = None, variables: dict[str, str] | None = None) -> Cost:
    """Counts every process that the command starts and waits for."""
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=ENVIRONMENT | (variables or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    ended = threading.Event()
    with ThreadPoolExecutor(1) as watcher:
        worker_peak = watcher.submit(_watch_workers, process.pid, ended)
        try:
            output = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            ended.set()
    if status:
        sys.exit(f"{command} failed:\n{output[-4000:]}")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - started
    return Cost(cpu, wall, usage.ru_maxrss / 1024, worker_peak.result(), output)


def _watch_workers(pid: int, ended: threading.Event) -> float:
    """The highest resident size, which Linux records, of any process forked by a stage."""
    peak = 0.0
    while not ended.wait(0.5):
        with suppress(psutil.Error, OSError, TypeError):
            for child in psutil.Process(pid).children(recursive=True):
                if child.cmdline() == child.parent().cmdline():
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    peak = max(peak, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024)
    return peak


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of several calls in this process, which leaves out compiling and loading."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def peer_python(name: str = "peers") -> Path:
    """The Python of the peers' environment, which is made on first use."""
    folder = Path(os.environ.get(f"CORPUSMILL_{name.upper()}", REPOSITORY / f".venv-{name}"))
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    requirements = Path(__file__).with_name(f"requirements-{name}.txt")
    if not installed.exists() or installed.read_text() != requirements.read_text():
        run(sys.executable, "-m", "uv", "venv", "--clear", "--python", sys.executable, folder)
        run(sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode", "--python", python, "-r", requirements)
        installed.write_text(requirements.read_text())
    return python
