"""Fetches a model or list that the config names, once. Later builds use that copy and need no network."""

import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from corpusmill import fingerprint
from corpusmill.build.transfer import fetch
from corpusmill.config.base import Files
from corpusmill.errors import BuildError

_HUB_REFERENCE = re.compile(
    r"(?:hf://)?(?P<dataset>datasets/)?(?P<repo>\w[\w.-]*/[\w.-]+)(?:@(?P<revision>[\w.-]+))?(?:/(?P<file>.+))?"
)


def is_remote(reference: str, marker: Files) -> bool:
    if reference.startswith(("https://", "http://", "hf://")):
        return True
    # A mistyped path is not sent to the Hub as if it were an id.
    match = _HUB_REFERENCE.fullmatch(reference)
    return bool(marker.hub_files and match and not match["file"] and not reference.endswith((".json", ".bin", ".ftz")))


def download(reference: str, marker: Files, downloads: Path) -> Path:
    """The folder that holds what `reference` names. Delete it to fetch again."""
    folder = downloads / fingerprint.of_value([reference, marker.hub_files])
    if not folder.exists():
        print(f"Fetching {reference}")
        downloads.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=downloads) as temporary:
            staged = Path(temporary, "files")
            staged.mkdir()
            try:
                if reference.startswith(("https://", "http://")):
                    fetch(reference, staged / (Path(unquote(urlsplit(reference).path)).name.lstrip(".") or "file"))
                else:
                    _from_hub(reference, marker, staged)
            except Exception as error:  # each client has its own families of errors
                raise BuildError(f"'{reference}' is not a local path, and fetching it failed: {error}") from None
            with suppress(OSError):  # another build got there first
                staged.rename(folder)
    return folder


def _from_hub(reference: str, marker: Files, folder: Path) -> None:
    from huggingface_hub import constants, snapshot_download, utils

    constants.HF_HUB_DISABLE_TELEMETRY = True
    utils.disable_progress_bars()  # type: ignore[attr-defined]
    if not (match := _HUB_REFERENCE.fullmatch(reference)):
        raise ValueError("expected hf://OWNER/NAME[@REVISION][/FILE]")
    patterns = [match["file"], f"{match['file']}/*"] if match["file"] else list(marker.hub_files)
    snapshot = Path(
        snapshot_download(
            match["repo"],
            repo_type="dataset" if match["dataset"] else "model",
            revision=match["revision"],
            allow_patterns=patterns or None,
        )
    )
    # The snapshot's folder also holds whatever other programs fetched from that repository.
    for path in {path for pattern in patterns or ["*"] for path in snapshot.glob(pattern)}:
        target = folder / (
            path.name if match["file"] == str(path.relative_to(snapshot)) else path.relative_to(snapshot)
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, target, dirs_exist_ok=True)
        else:
            shutil.copyfile(path, target)
    if not any(folder.iterdir()):
        raise ValueError(f"the repository has no {' or '.join(patterns)}")
