"""Labels, distils and filters, then rephrases and mixes, against a scripted server. Also kills the stage, twice."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import requests

from benchmarks import web_text
from benchmarks.harness import ENVIRONMENT, run
from corpusmill.config.load import format_params, read_params
from corpusmill.config.pages import JUNK

IN_FLIGHT = 256
STAGE = (sys.executable, "-m", "corpusmill.run")


def write_pages(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in islice(web_text.documents(0), count))


def configure(work: Path, url: str, count: int, **rephrasing: object) -> None:
    params = read_params(work / "params.yaml")
    params["llms"] = {name: {"url": url, "model": name, "concurrency": IN_FLIGHT} for name in ("grader", "writer")}
    params["synthesis"] = {
        "grades": {"kind": "label", "llm": "grader"},
        "rephrased": {"kind": "rephrase", "llm": "writer", "count": count, **rephrasing},
    }
    params["sources"] = {"web": {"path": "web.jsonl"}, "rephrased": {"path": "synthesis:rephrased", "profile": "prose"}}
    params["classifier"]["labels"] = ["synthesis:grades"]
    params["filter"] |= {f"max_{kind}": None for kind in JUNK}  # recombined sentences are spun spam
    params["filter"] |= {"min_quality": None, "top_quality": 0.9}
    params["mix"]["weights"] = {"web": 0.7, "rephrased": 0.3}
    (work / "params.yaml").write_text(format_params(params))


def counted(url: str) -> dict[str, float]:
    return dict(requests.get(url).json())


def measure(work: Path, url: str, count: int) -> None:
    run(sys.executable, "-m", "corpusmill", "init", work)
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_pages, work / "web.jsonl", count * 6 // 5).result()
    configure(work, url, count)
    run("dvc", "repro", "synthesize@grades", cwd=work)
    params = read_params(work / "params.yaml")
    params["llms"]["writer"] |= {"output_price": 1, "max_cost": 1}
    (work / "params.yaml").write_text(format_params(params))
    run(*STAGE, "preflight", cwd=work)
    counted(url)
    # The cap stops it after the first pass, which is remembered. So the next run measures the prompt alone.
    run("sh", "-c", f"{' '.join(STAGE)} synthesize@rephrased 2>&1 | grep 'exceeds `max_cost`'", cwd=work)
    print(f"Over the cap: {counted(url)['calls']} calls")

    configure(work, url, count)
    cost, served = run("dvc", "repro", "synthesize@rephrased", cwd=work), counted(url)
    report = json.loads((work / "reports/synthesis/rephrased.json").read_text())
    print(
        f"{report['seeds']:,} documents, {served['calls']:,} calls, {served['most_in_flight']} in flight: "
        f"{served['calls'] / served['seconds']:.0f} calls a second at the server, which took "
        f"{served['cpu_seconds']:.0f} CPU s. With DVC and the checks, "
        f"{cost.wall_seconds:.0f} s and {cost.cpu_seconds:.0f} CPU s, or {served['calls'] / cost.cpu_seconds:.0f} "
        f"calls a CPU second, in {cost.peak_megabytes:.0f} MB. Dropped: {report['dropped']}",
        flush=True,
    )
    built = run("dvc", "repro", cwd=work).output.splitlines()
    print(*(line for line in built if line.startswith(("classifier", "  train ", "  web ", "  rephrased "))), sep="\n")


def kill(work: Path, url: str, count: int) -> None:
    for temperature, way in enumerate((signal.SIGTERM, signal.SIGKILL)):
        configure(work, url, count, temperature=temperature, max_parts=1)  # new requests, for the same documents
        run(*STAGE, "preflight", cwd=work)
        before = counted(url)["ever"]
        with subprocess.Popen([*STAGE, "synthesize@rephrased"], cwd=work, env=ENVIRONMENT) as stage:
            while counted(url)["ever"] < before + count // 2 and stage.poll() is None:
                time.sleep(0.1)
            os.kill(stage.pid, way)
        time.sleep(3)  # the server finishes what it has begun
        first = counted(url)["ever"] - before
        run(*STAGE, "synthesize@rephrased", cwd=work)
        print(f"{way.name} after {first:,} of {count:,} calls: {counted(url)['repeated']} repeated", flush=True)


def plain_client(url: str, count: int = 3000) -> None:
    """A pool of threads that stores, redacts and checks nothing."""
    prompts = [f"<document>\n{text[:4000]}\n</document>" for text in islice(web_text.documents(1), count)]
    session = requests.Session()
    session.trust_env = False
    session.mount("http://", requests.adapters.HTTPAdapter(pool_maxsize=IN_FLIGHT))
    started = time.process_time()
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(lambda prompt: session.post(url, json={"messages": [{"content": prompt}]}).json(), prompts))
    print(f"`requests` alone: {count / (time.process_time() - started):.0f} calls a CPU second")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("documents", type=int, help="to rephrase")
    parser.add_argument("--kill", action="store_true")
    options = parser.parse_args()
    command = [sys.executable, "-m", "benchmarks.scripted_model"]
    with (
        tempfile.TemporaryDirectory() as temporary,
        subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as server,
    ):
        try:
            address = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
            measure(Path(temporary), address, options.documents)
            if options.kill:
                kill(Path(temporary), address, options.documents)
            plain_client(address)
        finally:
            server.kill()
