"""A stage's folder in data/: how it is filled, and which of the files in it a build wrote.

DVC deletes a folder before its stage runs, and `dvc exp run` first deletes every file there that dvc.lock does not
list. So .dvcignore shows DVC only the names that a build uses, and a build stops at any other file.

Shards are hard links to the store and to DVC's cache. Every other file is a copy, since people and trainers open those,
and DVC would push a write through a link under the old hash.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from corpusmill.core.errors import BuildError
from corpusmill.core.files import copy, link, md5_of
from corpusmill.core.shards import HashedFile, Shard
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.store import Store

SHARD = "[0-9a-f]" + "?" * 31 + ".parquet"
FOREACH_STAGES = ("extract", "instruct", "proxy", "synthesize")  # they have a folder for each name
OF_EVERY_STAGE = ("manifest.json", "keys.json", SHARD)
_PHASES = ("train", "val", "anneal")
_ENDINGS = (".bin", ".idx", ".spans.npy", ".ds", ".ds.index", ".ds.metadata", ".parquet", ".jsonl")
_TOKEN_FILES = [f"{phase}{part}{ending}" for phase in _PHASES for part in ("", "-[0-9]*") for ending in _ENDINGS]
_CHAT_FILES = [f"{split}{kind}.jsonl" for split in ("train", "val") for kind in ("", "_masked", "_dpo", "_kto")]
# The other names that the installed stages write, by folder of data/.
FURTHER_NAMES = {
    "dataset": (*_PHASES, *_TOKEN_FILES),
    "instruct": (*_CHAT_FILES, "tokens.parquet", "val_tokens.parquet", "dataset_info.json"),
    "proxy": ("mix.yaml",),
    "report": ("report.html", "dataset-card.md"),
    "synthesize": ("records.jsonl",),
    "train": ("*.arpa",),
}


@contextmanager
def filling(workspace: Workspace, folder: Path, stage: str) -> Iterator[Path]:
    """An empty folder that replaces `folder` on success, so that a killed build leaves no file without a manifest."""
    unfinished = workspace.unfinished / "@".join(parts := folder.relative_to(workspace.data).parts)
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    try:
        yield unfinished
        allowed = (*OF_EVERY_STAGE, *FURTHER_NAMES.get(parts[0], ()))
        for name in os.listdir(unfinished) if workspace.is_installed(stage) else []:  # noqa: PTH208
            if not any(fnmatchcase(name, pattern) for pattern in allowed):
                raise BuildError(f"Stage {stage} wrote {name}, which DVC would not track. Add it to FURTHER_NAMES.")
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(exist_ok=True)
        shutil.move(unfinished, folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def place(workspace: Workspace, store: Store, items: Mapping[str, Shard | HashedFile], folder: Path) -> None:
    """Put a stage's results into its folder, under these names."""
    if not store.is_shared:
        link_into_cache(workspace, (item.path for item in items.values()))
    for name, item in items.items():
        (link if isinstance(item, Shard) else copy)(item.path, folder / name)


def link_into_cache(workspace: Workspace, paths: Iterable[Path]) -> None:
    """DVC copies what its cache lacks, and leaves alone a file that is already linked to it."""
    with suppress(FileNotFoundError):  # a stage that runs without `preflight`
        cache = Path(os.fsdecode(workspace.dvc_cache_note.read_bytes()))
        unlinked = [path for path in dict.fromkeys(paths) if path.stat().st_nlink == 1]
        with ThreadPoolExecutor() as threads:
            for path, md5 in zip(unlinked, threads.map(md5_of, unlinked), strict=True):
                link(path, cached := workspace.cached(md5, cache))
                cached.chmod(0o444)  # DVC hashes again any file of its cache that can be written
