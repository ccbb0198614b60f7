"""The installed programs that shape a result, so that installing or upgrading one repeats the work that it touches."""

import shutil
import subprocess
from functools import cache
from typing import NamedTuple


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
