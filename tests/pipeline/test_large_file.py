import json
import subprocess
import time
from collections import defaultdict
from contextlib import suppress

import psutil
import pytest

from tests import prose


@pytest.mark.heavy
@pytest.mark.thorough
def test_one_file_of_500_mb_beside_tiny_ones_keeps_all_workers_busy_in_flat_memory(workspace):
    for number in range(3):
        workspace.write_jsonl(f"raw/tiny-{number}.jsonl", prose.documents(2, number))
    texts, records = prose.documents(2000, 7, sentences=30), 6
    with (workspace.root / "raw/huge.jsonl").open("w") as file:
        while file.tell() < 500e6:
            file.writelines(json.dumps({"text": f"Part {records}. {text}"}) + "\n" for text in texts)
            records += len(texts)
    workspace.corpusmill("add", "web", "raw")
    workspace.set({"engine.workers": 2})

    stages = ("extract@web", "clean", "tokenize")
    command = ["dvc", "repro", "--quiet", "--single-item", "preflight", *stages]  # so that each has its own command
    build = psutil.Popen(command, cwd=workspace.root, stdout=subprocess.DEVNULL)
    seconds, peak = defaultdict(lambda: defaultdict(dict)), 0
    while build.poll() is None:
        with suppress(psutil.Error, IndexError, ValueError):
            for process in build.children(recursive=True):
                peak, words = max(peak, process.memory_info().rss), process.cmdline()
                # A worker is a fork of its stage, and reads files in a fork of its own.
                *_, worker, _ = [None, *(one for one in (process, *process.parents()) if one.cmdline() == words)]
                if worker:
                    seconds[words[-1]][worker.pid][process.pid] = process.cpu_times().user
        time.sleep(0.05)

    assert build.returncode == 0
    assert peak < 500e6
    for stage in stages:
        least, most = sorted(sum(worker.values()) for worker in seconds[stage].values())
        assert least > most / 3, stage
    assert json.loads((workspace.root / "data/extract/web/manifest.json").read_text())["facts"]["records"] == records
