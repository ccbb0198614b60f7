"""Where everything lives. No other module spells a workspace's path."""

import ast
import os
import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes
from corpusmill.core.fingerprint import PACKAGE
from corpusmill.pipeline import adopt

# The wheel carries stages/, conf/ and dvc.yaml inside the package; in a checkout they lie beside it.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parent
_DECLARATION = "from corpusmill.pipeline.stage import Stage"


@dataclass(frozen=True)
class Workspace:
    root: Path  # where this build's parameters and outputs are
    home: Path  # where raw data and the store are; a queued experiment runs in a temporary `root` that has neither
    staging: Path | None = None  # where a stage that runs ahead of DVC has data/ and reports/

    @classmethod
    def find(cls, start: str | Path = ".") -> Self:
        """The workspace that holds `start`."""
        folder = Path(start).resolve()
        for root in (folder, *folder.parents):
            if (root / "params.yaml").is_file() and (root / "dvc.yaml").is_file():
                return cls(root, root)
        raise BuildError(f"{folder} is not in a corpusmill workspace. Make one with `corpusmill init DIR`.")

    @classmethod
    def of_running_stage(cls) -> Self:
        root = cls.find().root
        return cls(root, Path(os.environ.get("DVC_ROOT", root)))

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def graph(self) -> Path:
        return self.root / "dvc.yaml"

    @property
    def lock(self) -> Path:
        return self.root / "dvc.lock"

    @property
    def presets(self) -> Path:
        return self.root / "conf"

    @property
    def own_stages(self) -> Path:
        return self.root / "stages"

    @property
    def outputs(self) -> Path:
        return self.staging or self.root

    @property
    def ahead(self) -> Path:
        return self.root / adopt.FOLDER

    @property
    def queue(self) -> Path:
        """The stages that the running build will come to."""
        return self.root / ".corpusmill" / "queue"

    @property
    def reports(self) -> Path:
        return self.outputs / "reports"

    @property
    def data(self) -> Path:
        return self.outputs / "data"

    @property
    def dataset(self) -> Path:
        return self.data / "dataset"

    @property
    def dataset_manifest(self) -> Path:
        return self.dataset / "manifest.json"

    @property
    def plans(self) -> Path:
        return self.data / "plan"

    @property
    def unfinished(self) -> Path:
        return self.data / ".unfinished"

    @property
    def changed_outputs(self) -> Path:
        """Outputs that someone edited are saved here before they are restored."""
        return self.home / ".corpusmill" / "changed"

    @property
    def store(self) -> Path:
        return self.home / ".corpusmill" / "store"

    @property
    def scratch(self) -> Path:
        return self.home / ".corpusmill" / "scratch"

    @property
    def name(self) -> str:
        """Identifies the workspace in a shared store. A copy has the same name until `gc_roots.owner` renames it."""
        if not self.name_file.exists():
            write_bytes(self.name_file, uuid.uuid4().hex.encode())
        return self.name_file.read_text()

    @property
    def name_file(self) -> Path:
        return self.home / ".corpusmill" / "name"

    @property
    def named_at(self) -> Path:
        return self.home / ".corpusmill" / "named_at.json"

    @property
    def downloads(self) -> Path:
        return self.home / ".corpusmill" / "downloads"

    @property
    def withheld(self) -> Path:
        """The addresses that pins hold only in redacted form."""
        return self.home / ".corpusmill" / "withheld"

    @property
    def known_hashes(self) -> Path:
        return self.home / ".corpusmill" / "hashes"

    @cached_property
    def dvc_cache(self) -> Path:
        from dvc.config import Config

        return Path(Config(str(self.home / ".dvc"))["cache"].get("dir") or self.home / ".dvc" / "cache")

    @property
    def dvc_cache_note(self) -> Path:
        """Holds the path of DVC's cache, which spares each stage the import of DVC."""
        return self.root / ".corpusmill" / "dvc_cache"

    @property
    def dvc_config(self) -> Path:
        return self.root / ".dvc" / "config"

    @property
    def dvc_rwlock(self) -> Path:
        return self.root / ".dvc" / "tmp" / "rwlock"

    def cached(self, md5: str, cache: Path | None = None) -> Path:
        return (cache or self.dvc_cache) / "files" / "md5" / md5[:2] / md5[2:]

    def pin(self, source: str) -> Path:
        """The committed listing of a remote source."""
        return self.root / "pins" / f"{source}.json"

    @property
    def takedowns(self) -> Path:
        """Not under `root`, so that it holds for a queued experiment on any commit."""
        return self.home / "takedowns"

    @property
    def paid_replies(self) -> Path:
        """Every reply that a model gave in this workspace. It lies outside the store, so nothing ever frees it."""
        return self.home / ".corpusmill" / "replies.sqlite"

    def replies(self, stage: str) -> Path:
        """The paid replies that one stage used. DVC tracks this folder."""
        return self.data.joinpath("replies", *stage.split("@"))

    def plan(self, stage: str) -> Path:
        return self.plans / f"{stage}.json"

    def cached_plan(self, stage: str) -> Path:
        return self.root / ".corpusmill" / "plans" / stage

    def output(self, stage: str) -> Path:
        """The folder of a stage; that of `extract@web` is `data/extract/web`."""
        return self.data.joinpath(*stage.split("@"))

    def replaced_folders(self) -> list[Path]:
        """The folders that a build empties. What `synthesize` made may be named as an input."""
        stages = {script.stem for folder in (TEMPLATE / "stages", self.own_stages) for script in folder.glob("*.py")}
        return [self.dataset, self.plans, *map(self.output, sorted(stages - {"preflight", "synthesize"}))]

    def manifest(self, stage: str) -> Path:
        return self.output(stage) / "manifest.json"

    def task_keys(self, stage: str) -> Path:
        return self.output(stage) / "keys.json"

    def script(self, stage: str) -> Path:
        """A stage's file: the installed one, unless there is none or the workspace's declares itself a stage."""
        name = f"{stage.partition('@')[0]}.py"
        own = self.own_stages / name
        installed = TEMPLATE / "stages" / name
        return own if own == installed or not installed.exists() or _declares_a_stage(own) else installed

    def is_installed(self, stage: str) -> bool:
        return self.script(stage).parent == TEMPLATE / "stages"

    def locate(self, path: str) -> Path:
        """Where a path in `params.yaml` points."""
        return self.home / Path(path).expanduser()


def _declares_a_stage(path: Path) -> bool:
    """Tells a stage from a file that only shares its name, such as a project's stages/train.py. Nothing is run."""
    try:
        source = path.read_bytes()
        tree = ast.parse(source, path.name)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return False
    except (SyntaxError, ValueError) as error:
        if _DECLARATION.encode() in source:
            raise BuildError(f"stages/{path.name} is not valid Python: {error}") from None
        return False
    imported = [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    functions = (node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "run")
    if not any([argument.arg for argument in function.args.args] == ["stage"] for function in functions):
        return "corpusmill.pipeline.stage" in imported
    is_ours = any(module.startswith(("corpusmill.pipeline", "corpusmill.core.tables")) for module in imported)
    if not (is_ours or b"stage.publish(" in source):
        raise BuildError(
            f"stages/{path.name} has `run(stage)` and the name of a built-in stage. To have it replace that stage, "
            f"add the line `{_DECLARATION}`. Otherwise rename the file or the function."
        )
    return True
