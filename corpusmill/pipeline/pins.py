"""Reads and writes pins. They are committed, so a name or URL with personal data or a secret stays on this machine."""

from pathlib import Path
from typing import NotRequired, TypedDict, cast

import orjson

from corpusmill.config.redact import Redact
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_json
from corpusmill.pipeline.paths import Workspace
from corpusmill.prepare.privacy.signs import may_hold_a_value
from corpusmill.sources.fetching.transfer import PinnedFile


class Pin(TypedDict):
    of: dict[str, object]  # the parameters that were listed
    available: NotRequired[int]  # a source's number of files, before `max_files`
    files: list[PinnedFile]
    hidden: NotRequired[list[str]]


def write_pin(workspace: Workspace, path: Path, pin: Pin) -> None:
    files = [file.copy() for file in pin["files"]]
    if suspects := [file for file in files if may_hold_a_value(file["name"]) or may_hold_a_value(file["url"])]:
        from corpusmill.prepare.privacy.fields import redact_nested  # loads Polars

        places = [[file["name"], file["url"]] for file in suspects]
        for file, place, safe in zip(suspects, places, redact_nested(places, Redact()), strict=True):
            if safe != place:
                file.update({"name": safe[0], "url": safe[1], "withheld": fingerprint.of_value(place)})
                write_json(workspace.withheld / f"{file['withheld']}.json", {"name": place[0], "url": place[1]})
    write_json(path, {**pin, "files": files})


def read_pin(workspace: Workspace, path: Path) -> Pin:
    pin = cast(Pin, dict(orjson.loads(path.read_bytes())))
    for file in pin["files"]:
        if key := file.pop("withheld", None):
            try:
                file.update(orjson.loads((workspace.withheld / f"{key}.json").read_bytes()))
            except FileNotFoundError:
                raise BuildError(
                    f"{path.name} lists {file['url']}, whose whole address is not committed. Run `corpusmill refresh` "
                    "to list it again; `git diff pins` then shows whether any file has changed."
                ) from None
    return pin
