"""Starts `corpusmill.compile` in the background, once for an installation, so that a first build waits less."""

import os
import subprocess
import sys
from pathlib import Path

from corpusmill.core import fingerprint
from corpusmill.core.fingerprint import PACKAGE


def compile_ahead() -> None:
    """If this fails or is killed, each kernel is still compiled when it is first used."""
    if os.environ.get("CORPUSMILL_COMPILE_AHEAD") != "0" and _is_first_call():
        print("Compiling in the background, once. For about a minute, commands may be slow.", file=sys.stderr)
        compiler = subprocess.Popen(
            [sys.executable, "-m", "corpusmill.compile"],
            cwd=PACKAGE.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,  # out of reach of Ctrl-C
        )
        os.setpriority(os.PRIO_PROCESS, compiler.pid, 19)


def _is_first_call() -> bool:
    """Leaves a mark where Numba keeps the kernels: in the first of these folders that can be written."""
    installed = (PACKAGE / "core/text/jit.py").stat().st_mtime_ns
    name = f"corpusmill-{fingerprint.of_value([installed, sys.version])}.started"
    users = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    for folder in map(Path, filter(None, [os.environ.get("NUMBA_CACHE_DIR"), PACKAGE / "__pycache__", users])):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).touch(exist_ok=False)
        except OSError:
            if os.path.exists(folder / name):  # noqa: PTH110  # `Path.exists` raises in a folder that cannot be read
                return False
        else:
            return True
    return False
