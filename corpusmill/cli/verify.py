"""`corpusmill verify`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from corpusmill import fingerprint
from corpusmill.build.files import identity
from corpusmill.build.graph import read_graph
from corpusmill.build.paths import Workspace
from corpusmill.build.store import Store
from corpusmill.build.upkeep import discard, promised_files
from corpusmill.config.load import load_config
from corpusmill.errors import BuildError


def configure(parser: ArgumentParser) -> None:
    parser.epilog = "A damaged file is removed, so that `dvc repro` builds it again."


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    config = load_config(workspace.params)
    _check_hashes(workspace, list(read_graph(workspace, config.sources)))


def _check_hashes(workspace: Workspace, stages: list[str]) -> None:
    manifests = [*filter(Path.exists, map(workspace.manifest, stages)), workspace.dataset_manifest]
    expected = {path: path.name for path in Store(workspace.store).objects()} | {
        manifest.with_name(name): digest
        for manifest in manifests
        for name, digest in promised_files(workspace, manifest).items()
    }
    missing = [path for path in expected if not path.exists()]
    by_identity = {identity(path): path for path in expected if path.exists()}
    damaged = [path for path in by_identity.values() if fingerprint.of_file(path) != expected[path]]
    discard(workspace, damaged)
    if faults := [f"{path} is missing" for path in missing] + [
        f"{path} was damaged, and is removed" for path in damaged
    ]:
        raise BuildError("\n  ".join(["The build is not whole. `dvc repro` repairs it.", *faults]))
    print(f"{len(by_identity):,} files match their hashes.")
