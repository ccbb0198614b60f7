import json
import shutil

from corpusmill.pipeline.adopt import FOLDER
from tests.workspace import Workspace


def outputs(workspace):
    files = [
        path for folder in ("data", "reports") for path in (workspace.root / folder).rglob("[!.]*") if path.is_file()
    ]
    # A stage that ran ahead stays there, until the next build or `gc`, if DVC then finds it in the run cache.
    files = [path for path in files if not path.is_relative_to(workspace.root / FOLDER)]
    return {str(path.relative_to(workspace.root)): path.read_bytes() for path in files}


def clone(workspace, folder):
    workspace.run("git", "clone", "--quiet", ".", folder)
    shutil.copytree(workspace.root / "raw", folder / "raw")  # git ignores it
    return Workspace(folder)


def shards(workspace, stage, table):
    manifest = json.loads((workspace.root / f"data/{stage}/manifest.json").read_text())
    return {f"{shard['digest']}.parquet" for shard in manifest["tables"][table]}
