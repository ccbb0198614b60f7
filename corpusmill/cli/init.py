"""`corpusmill init`"""

import logging
import shlex
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from corpusmill.config.load import format_params
from corpusmill.config.model import Config
from corpusmill.config.presets import apply_presets, check_preset
from corpusmill.core.errors import BuildError
from corpusmill.pipeline.compile_ahead import compile_ahead
from corpusmill.pipeline.ignoring import add_lines, show_dvc_only_our_names
from corpusmill.pipeline.paths import TEMPLATE, Workspace
from corpusmill.pipeline.repair import CACHE_TYPE
from corpusmill.pipeline.upgrading.releases import WORKFLOW

IGNORED = {
    ".gitignore": ["/data", "/.corpusmill", "/dvc_plots", "/raw", "/ratings", "__pycache__"],
    ".dvcignore": ["__pycache__"],
}
DVC_SETTINGS: dict[str, dict[str, object]] = {
    # By default, DVC hashes a stage's shards on half of the cores, and on four at most.
    "core": {"analytics": False, "check_update": False, "checksum_jobs": 16},
    "cache": {"type": CACHE_TYPE},
    "hydra": {"enabled": True},
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it does not exist")
    recipes = ", ".join(sorted(path.stem for path in TEMPLATE.glob("conf/recipe/*.yaml")))
    parser.add_argument("--recipe", metavar="NAME", help=f"start from a published recipe: {recipes}")
    parser.epilog = "With no recipe: all languages, mild rules, natural proportions, one epoch and GPT-2's tokens."


def run(arguments: Namespace) -> None:
    root = arguments.folder.resolve()
    workspace = Workspace(root, root)
    if workspace.params.exists() and workspace.graph.exists():
        raise BuildError(f"{root} has a params.yaml and a dvc.yaml, so it is a workspace already.")
    if not shutil.which("git"):
        raise BuildError("A workspace is a git repository, and git is not installed.")
    for path in (workspace.params, workspace.graph, workspace.presets, workspace.data, workspace.reports):
        if path.exists():
            raise BuildError(f"{path} exists, and a workspace needs that name. Choose another folder, or move it.")
    for script in TEMPLATE.glob("stages/*.py"):
        workspace.script(script.stem)  # refuses a file that may or may not be a stage, before anything is written
    if arguments.recipe:
        check_preset(TEMPLATE / "conf", "recipe", arguments.recipe)

    compile_ahead()
    root.mkdir(parents=True, exist_ok=True)
    _start_git_and_dvc(root)
    shutil.copytree(TEMPLATE / "conf", workspace.presets)
    shutil.copyfile(TEMPLATE / "dvc.yaml", workspace.graph)
    if not (root / WORKFLOW).exists():
        (root / WORKFLOW).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TEMPLATE / WORKFLOW, root / WORKFLOW)
    for name, patterns in IGNORED.items():
        add_lines(root / name, patterns)
    show_dvc_only_our_names(workspace)
    workspace.params.write_text(format_params(Config().model_dump(mode="json")), encoding="utf-8")
    if arguments.recipe:
        values = apply_presets(root, workspace.presets, {"recipe": arguments.recipe})
        workspace.params.write_text(format_params(values), encoding="utf-8")
    _commit(root)
    steps = [] if root == Path.cwd() else [f"cd {shlex.quote(str(arguments.folder))}"]
    programs = Path(sys.executable).parent
    if Path(shutil.which("python") or "").parent != programs:
        steps.append(f'export PATH={shlex.quote(str(programs))}:"$PATH"  # DVC runs the first python that it finds')
    print("Made a workspace. Next:", *steps, "corpusmill add NAME PATH", "dvc repro", sep="\n  ")


def _start_git_and_dvc(root: Path) -> None:
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.WARNING)
    if not (root / ".git").exists():
        subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    with Repo(str(root)) if (root / ".dvc").exists() else Repo.init(str(root)) as repo, repo.config.edit() as config:
        for section, values in DVC_SETTINGS.items():
            config[section].update(values)


def _commit(root: Path) -> None:
    """`dvc exp run` needs a commit to start from. If the repository already has one, nothing is committed."""

    def git(*arguments: str) -> bool:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True).returncode == 0

    if git("rev-parse", "--verify", "HEAD"):
        return
    ours = ("params.yaml", "dvc.yaml", "conf", ".dvc", WORKFLOW, *IGNORED)
    git("add", "--", *ours)
    identity = [] if git("var", "GIT_AUTHOR_IDENT") else ["-c", "user.name=corpusmill", "-c", "user.email="]
    # Naming the paths leaves out anything else that is staged.
    if not git(*identity, "commit", "--message", "Start a corpusmill workspace", "--", *ours):
        print("git could not make the first commit. Make one before `dvc exp run`.", file=sys.stderr)
