"""Drives a workspace as a user would, through the real `corpusmill`, `dvc` and `git` commands."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from omegaconf import OmegaConf

import corpusmill
from corpusmill.config.load import format_params, read_params
from corpusmill.config.pages import JUNK
from corpusmill.config.references import file_references
from corpusmill.config.tokenizer import Tokenizer
from corpusmill.pipeline import paths
from corpusmill.pipeline.downloads import Download

REPOSITORY = Path(__file__).parents[1]


@dataclass
class Workspace:
    root: Path

    @classmethod
    def init(cls, root, *options, drop_junk=False):
        workspace = cls(root)
        if options or os.environ["PYTHONPATH"] != str(REPOSITORY):
            root.mkdir(parents=True)
            workspace.corpusmill("init", ".", *options)
        else:
            shutil.copytree(_new_workspace().name, root)
        if not drop_junk:  # most tests' texts are random words, which are spun spam to the page models
            workspace.set({f"filter.max_{kind}": None for kind in JUNK})
        return workspace

    def run(self, *command, fails=False):
        """All that the command printed. A command that fails must say why without a traceback."""
        done = subprocess.run(
            [str(part) for part in command], cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert (done.returncode != 0) == fails, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    def corpusmill(self, *arguments, fails=False):
        return self.run(sys.executable, "-m", "corpusmill", *arguments, fails=fails)

    @contextmanager
    def browsing(self):
        """The address of a running `corpusmill browse`."""
        command = [sys.executable, "-m", "corpusmill", "browse", "--port", "0"]
        with subprocess.Popen(command, cwd=self.root, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield re.search(r"(http://\S+)/", server.stdout.readline())[1]
            finally:
                server.terminate()

    def dvc(self, *arguments, fails=False):
        return self.run("dvc", *arguments, fails=fails)

    def commit(self, message="Change"):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--allow-empty", "--message", message)

    def set(self, values):
        """Edit params.yaml by dotted key."""
        params = OmegaConf.create(read_params(self.root / "params.yaml"))
        for key, value in values.items():
            OmegaConf.update(params, key, value, merge=False)
        (self.root / "params.yaml").write_text(format_params(OmegaConf.to_container(params)), encoding="utf-8")

    def write_jsonl(self, name, records):
        """A record may be just its text."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(r if isinstance(r, dict) else {"text": r}) + "\n" for r in records))
        return path

    def documents(self):
        return corpusmill.documents(self.root).collect()


@cache
def _new_workspace():
    """What a plain `init` makes, and the tokenizer that its first build fetches. Copying it saves each test 2 s."""
    folder = TemporaryDirectory()
    Workspace(root := Path(folder.name)).corpusmill("init", ".")
    [(_, name, marker)] = file_references(Tokenizer(), "tokenizer")
    Download.of(paths.Workspace(root, root), name, marker).folder()
    return folder


def stages_run(output):
    """The stages that a `dvc repro` or `dvc exp run` really ran."""
    return set(re.findall(r"^Running stage '(.+)':", output, re.MULTILINE))
