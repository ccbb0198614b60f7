"""The installed programs that shape a result, so that installing or upgrading one repeats the work that it touches."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from corpusmill.config.sources import Layout
from corpusmill.core import fingerprint


class Tesseract(NamedTuple):
    version: str
    languages: tuple[str, ...]


@cache
def find_tesseract() -> Tesseract | None:
    if not shutil.which("tesseract"):
        return None
    version, listed = (
        subprocess.run(["tesseract", option], capture_output=True, text=True).stdout.splitlines()
        for option in ("--version", "--list-langs")
    )
    return Tesseract(version[0], tuple(sorted(listed[1:]))) if version else None


def pdf_programs(layout: Layout, root: Path) -> str | None:
    """A hash of those that would read a source's PDFs. Commands are run in `root`."""
    if layout.pdf_converter:
        return command_version(layout.pdf_converter, root)
    return fingerprint.of_value(repr(find_tesseract())) if layout.ocr else None


def command_version(command: str, root: Path) -> str:
    return fingerprint.of_value(list(_versions(command, root)))


def _versions(command: str, root: Path) -> Iterator[str]:
    """Identifies the program and each file among its arguments, such as a script, without running them."""
    program, *arguments = shlex.split(command)
    if found := shutil.which(root / program if "/" in program else program):
        yield _package_of(path := Path(found).resolve()) or fingerprint.of_file(path)
    yield from (fingerprint.of_file(root / word) for word in arguments if os.path.isfile(root / word))  # noqa: PTH113


def _package_of(program: Path) -> str | None:
    """A script that pip wrote stays the same through an upgrade, and differs from one machine to the next."""
    from importlib.metadata import distributions

    folders = [str(folder) for folder in program.parent.parent.glob("lib/python*/*-packages")]
    owners = (one for one in distributions(path=folders) if program.name in one.entry_points.names)
    return min((f"{one.name} {one.version}" for one in owners), default=None)
