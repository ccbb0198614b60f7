"""Real servers on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(*command, port=None, host="127.0.0.1", **options):
    """The process, once it listens on `port`."""
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), **(silent | options))
    try:
        for _ in range(600 if port else 0):
            assert process.poll() is None, f"{command} ended"
            with suppress(OSError), socket.create_connection((host, port)):
                break
            time.sleep(0.1)
        yield process
    finally:
        process.kill()
        process.wait()
