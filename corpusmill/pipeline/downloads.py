"""Pins and fetches a model, list or data set that the config names by an address. Later builds need no network.

The first build to meet an address writes its pin, as a package manager writes a lock file.
"""

import re
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from corpusmill.config.base import Files
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_json
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pins import Pin, read_pin, write_pin
from corpusmill.sources.fetching.listing import is_hidden
from corpusmill.sources.fetching.transfer import PinnedFile, download_path, fetch

_PINS = "files"  # the folder in pins/, where no name can clash with a source's
_HUB_ID = re.compile(r"\w[\w.-]*/[\w.-]+(?:@[\w.-]+)?")


@dataclass(frozen=True)
class Download:
    workspace: Workspace
    address: str
    model_files: tuple[str, ...]  # those to take from a folder; empty for all
    is_built_in: bool  # its address names a commit, so its pin need not be committed

    @classmethod
    def of(cls, workspace: Workspace, reference: str, marker: Files) -> "Download | None":
        """None for a local path."""
        alias = dict(marker.aliases).get(reference)
        if not marker.download:
            return None
        if alias or "://" in reference:
            return cls(workspace, alias or reference, marker.hub_files, bool(alias))
        # A mistyped path is not sent to the Hub as if it were an id.
        is_id = marker.hub_files and _HUB_ID.fullmatch(reference) and not reference.endswith((".json", ".bin", ".ftz"))
        if is_id and not workspace.locate(reference).exists():
            return cls(workspace, f"hf://{reference}", marker.hub_files, False)
        return None

    def pin_path(self, workspace: Workspace | None = None) -> Path:
        words = "-".join(re.findall(r"[A-Za-z0-9]+", self.address.partition("://")[2]))[-60:].strip("-")
        name = f"{words}-{fingerprint.of_value([self.address, self.model_files])[:8]}"
        if self.is_built_in:
            return self.workspace.downloads / "pins" / f"{name}.json"
        return (workspace or self.workspace).pin(f"{_PINS}/{name}")

    def make_pin(self) -> Pin:
        from corpusmill.sources.fetching import addresses
        from corpusmill.sources.fetching.checksums import with_checksums

        entries = sorted(addresses.list_download(self.address, self.model_files))
        visible = [entry for entry in entries if not is_hidden(entry.name)]
        hidden = [entry.name for entry in entries if is_hidden(entry.name)] if visible and not self.model_files else []
        entries = visible or entries
        if self.model_files and len(entries) > 1:
            entries = [entry for entry in entries if entry.name in self.model_files]
        if not entries:
            wanted = f"has no {self.model_files[0]}. Name one file" if self.model_files else "matches no file"
            raise BuildError(f"{self.address} {wanted}.")
        if len(entries) > addresses.MANY_FILES:
            raise BuildError(f"{self.address} has {len(entries):,} files. Name at most {addresses.MANY_FILES:,}.")
        pinned: Pin = {"of": {"path": self.address}, "files": with_checksums(self.workspace.downloads, entries)}
        return pinned | {"hidden": hidden} if hidden else pinned

    def hidden_files(self) -> list[str]:
        """The names of the hidden files, which are counted but not fetched."""
        return list(self._pinned().get("hidden", ()))

    def folder(self) -> Path:
        """Holds the pinned files, and nothing else."""
        files, downloads = self._pinned()["files"], self.workspace.downloads
        folder = downloads / fingerprint.of_value(files)
        if not folder.exists():
            downloads.mkdir(parents=True, exist_ok=True)
            copies = [download_path(downloads, file["name"], file["checksum"]) for file in files]
            for file, copy in zip(files, copies, strict=True):
                fetch(file["url"], copy, file["size"], file["checksum"])
            with tempfile.TemporaryDirectory(dir=downloads) as temporary:
                for file, copy in zip(files, copies, strict=True):
                    _place(file, copy, Path(temporary, "files"))
                with suppress(OSError):  # another build got there first
                    Path(temporary, "files").rename(folder)
        return folder

    def _pinned(self) -> Pin:
        # A queued experiment's checkout lacks a pin that is not committed yet.
        at_home = self.pin_path(Workspace(self.workspace.home, self.workspace.home))
        path = self.pin_path() if self.pin_path().exists() else at_home
        if not path.exists():
            print(f"Fetching {self.address}", flush=True)
            if self.is_built_in:  # this pin stays on the machine, so it needs no redaction
                write_json(path, self.make_pin())
            else:
                write_pin(self.workspace, path, self.make_pin())
                print(f"Pinned it in {path.relative_to(self.workspace.home)}. Commit that file.")
        try:
            pinned = read_pin(self.workspace, path)
            return pinned | {"files": list(pinned["files"])}
        except (ValueError, KeyError):
            raise BuildError(f"{path} is damaged. Restore it from git, or run `corpusmill refresh`.") from None


@contextmanager
def pins_undone_on_failure(workspace: Workspace) -> Iterator[None]:
    """A file that `add` refused may be fixed on its host, and must then be listed again."""
    folder = workspace.pin(f"{_PINS}/any").parent
    before = set(folder.glob("*.json"))
    try:
        yield
    except BaseException:
        for path in set(folder.glob("*.json")) - before:
            path.unlink()
        raise


def _place(file: PinnedFile, copy: Path, folder: Path) -> None:
    if file["checksum"].startswith("commit:"):
        with tarfile.open(copy) as repository:
            repository.extractall(folder, [member for member in repository if member.isfile()], filter="data")
        return
    # A host chooses the name, which must neither leave the folder nor hide the file.
    target = folder.joinpath(*(part.strip("/").lstrip(".") or "file" for part in PurePosixPath(file["name"]).parts))
    target.parent.mkdir(parents=True, exist_ok=True)
    copy.replace(target)
