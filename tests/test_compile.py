import os
import re
import signal

import psutil
import pytest

from corpusmill.pipeline.compile_ahead import compile_ahead
from tests.workspace import REPOSITORY


@pytest.mark.filterwarnings("ignore:subprocess .* is still running")
def test_the_compiler_is_started_once_and_not_waited_for(tmp_path, monkeypatch, capsys):
    def started():
        before = set(psutil.Process().children())
        compile_ahead()
        return list(set(psutil.Process().children()) - before)

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    assert started() == []  # the tests turn it off
    monkeypatch.delenv("CORPUSMILL_COMPILE_AHEAD")
    [compiler] = started()
    try:
        assert compiler.nice() == 19 and "background" in capsys.readouterr().err
        assert started() == []
    finally:
        os.killpg(compiler.pid, signal.SIGKILL)


@pytest.mark.heavy
def test_a_default_build_needs_no_other_kernel(workspace, monkeypatch):
    def kernels_of(*command):
        return set(re.findall(r"\[cache\] data (?:loaded from|saved to) '[^']*/([^/']*)'", workspace.run(*command)))

    workspace.corpusmill("add", "crawl", REPOSITORY / "sample/web")
    workspace.corpusmill("add", "quiz", REPOSITORY / "sample/evals", "--kind", "eval")
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    ahead, needed = kernels_of("python", "-m", "corpusmill.compile"), kernels_of("dvc", "repro")
    assert len(needed) > 20 and needed - ahead == set()
