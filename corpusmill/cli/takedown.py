"""`corpusmill takedown`"""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from corpusmill.cli.gc import confirmed
from corpusmill.config.sources import TABLE_KINDS
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes
from corpusmill.core.metadata import CleanMetadata
from corpusmill.core.shards import HashedFile
from corpusmill.llm.replies import Replies
from corpusmill.pipeline.gc_roots import find_garbage
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.pinning import pin_takedowns
from corpusmill.pipeline.purging import Objects, plan_purge, runs_of
from corpusmill.pipeline.restoring import run_dvc
from corpusmill.pipeline.store import configured_store
from corpusmill.review.builds import Build
from corpusmill.review.display import Notes, Span, show
from corpusmill.review.revisions import committed_file, history_of
from corpusmill.review.takedown import CurrentBuild, Entry
from corpusmill.sources.kinds import kind_of
from corpusmill.sources.record import Role, Wanted
from corpusmill.sources.rows import read_rows, refuse_faults
from corpusmill.sources.streams import as_text, is_valid, open_utf8
from corpusmill.sources.takedowns import HEADING, Takedowns

# The first of these that a row fills is its entry. A request's own number is often in a column `id`.
_COLUMNS = ("url", "urls", "link", "address", "domain", "domains", "host", "site", "id", "ids")
_IDS = re.compile("[0-9a-f]{20}")
_EXAMPLES = """\
examples:
  corpusmill takedown b90bde28 https://example.org/page example.net
  corpusmill takedown requests.csv
  corpusmill takedown --purge
"""


def configure(parser: ArgumentParser) -> None:
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("what", nargs="*", metavar="WHAT", help="an id, a page's URL, a domain, or a file that lists them")
    add("--file", action="append", default=[], type=Path, help="a file with one entry on a line, or a table")
    add("--no-build", action="store_true", help="write the list, and leave the build to the next `dvc repro`")
    add("--purge", action="store_true", help="remove what is listed from the store, DVC's cache and the remotes")
    add("-y", "--yes", action="store_true", help="purge without asking")


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    if not (arguments.what or arguments.file or arguments.purge):
        raise BuildError("Name an id, a URL, a domain or a file of them, or give --purge.")
    typed = [entry for path in arguments.file for entry in _entries_in(path)]
    for what in arguments.what:
        is_file = Path(what).is_file() if len(what) < 256 else False
        is_file |= bool(re.fullmatch(r"(?i)(\.*/.*|[^/]*)\.(txt|[ct]sv|lst|list|jsonl?|xlsx?)", what))
        typed += _entries_in(Path(what)) if is_file else [what.strip()]
    if typed:
        _take_down(workspace, [Entry.parse(entry) for entry in dict.fromkeys(typed)])
    if arguments.purge:
        _purge(workspace, arguments.yes)
    elif CurrentBuild.of(workspace) and not _is_applied(workspace):
        stale = Build(workspace).staleness() if Build(workspace).exists else "No build has finished."
        if arguments.no_build or stale:
            print(f"{stale or ''} data/ holds the text until you run `dvc repro`.".lstrip())
        else:
            _build(workspace)
        print("Commit takedowns/ with the build. `corpusmill takedown --purge` then clears earlier builds.")


def _entries_in(path: Path) -> Iterator[str]:
    if not path.is_file():
        raise BuildError(f"There is no file {path}.")
    if kind_of(path.name) not in TABLE_KINDS:
        with as_text(open_utf8(path, None)) as stream:
            lines = [line.strip().strip("\"'") for line in stream]
        if not all(is_valid(line) and "\0" not in line for line in lines):
            raise BuildError(f"{path} is not UTF-8 text. Save it as that, or as CSV.")
        yield from (line for line in lines if line and not line.startswith("#"))
        return
    wanted = Wanted(lambda name: Role.MAIN if name.strip().lower() in _COLUMNS else Role.NONE, every_field=True)
    for number, row in refuse_faults(
        path.name, read_rows(HashedFile(path.name, path.stat().st_size, "", path), wanted)
    ):
        cells = row.items() if isinstance(row, dict) else enumerate(row if isinstance(row, list) else [row])
        filled = {str(name).strip().lower(): text for name, cell in cells if cell and (text := str(cell).strip())}
        if named := [filled[name] for name in _COLUMNS if name in filled]:
            yield named[0]
        elif len(filled) > 1:
            raise BuildError(f"{path}, line {number} has several cells. Call one column url, domain or id.")
        else:
            yield from filled.values()


def _take_down(workspace: Workspace, entries: list[Entry]) -> None:
    build = CurrentBuild.of(workspace)
    lines = build.match(entries) if build else set()
    show(Notes("Takedown", [[Span(entry.typed, "code"), f": {_outcome(entry)}"] for entry in entries]))
    _add(workspace, lines.union(*(entry.lines for entry in entries), build.unlisted_texts() if build else []))


def _outcome(entry: Entry) -> str:
    if not entry.rows:
        listed = f"the {entry.kind} is listed for later builds" if entry.lines else "it is no URL, domain or known id"
        return f"matched nothing; {listed}"
    matched = f"this {entry.kind} matched {len(entry.rows):,} record{'s' * (len(entry.rows) > 1)}"
    copies = f", with {entry.copies:,} {'copies' if entry.copies > 1 else 'copy'}" if entry.copies else ""
    return matched + copies + (f"; {entry.gone:,} already taken down" if entry.gone else "")


def _listed(workspace: Workspace) -> Takedowns:
    return Takedowns.read(tuple(pin_takedowns(workspace).files))


def _add(workspace: Workspace, lines: Iterable[str]) -> bool:
    """Each takedown is a file of its own, so that branches merge, and deleting the file undoes it."""
    if set(lines := sorted(lines)) <= _listed(workspace).lines:
        return False
    content = "\n".join([HEADING, *lines, ""]).encode()
    write_bytes(path := workspace.takedowns / f"{fingerprint.of_bytes(content)[:12]}.txt", content)
    print(f"Wrote {path.relative_to(workspace.home)}.")
    return True


def _is_applied(workspace: Workspace) -> bool:
    listing, build = pin_takedowns(workspace), CurrentBuild.of(workspace)
    sources = build.clean.metadata_as(CleanMetadata)["sources"].values() if build else []
    return {source.get("takedowns") for source in sources} == {listing.summary["digest"] if listing.files else None}


def _build(workspace: Workspace) -> None:
    print("Building without them.", flush=True)
    if not run_dvc(workspace, "repro", *([] if workspace.dataset.exists() else ["retention"])):
        raise BuildError("The list is written, but data/ still holds the text: the build failed, for the reason above.")
    if build := CurrentBuild.of(workspace):
        print(f"Records taken down in this build, with their copies: {len(build.taken_down()):,}.")


def _purge(workspace: Workspace, yes: bool) -> None:
    if not _listed(workspace).lines:
        raise BuildError("Nothing is listed in takedowns/, so there is nothing to purge.")
    if not _is_applied(workspace):
        _build(workspace)
    if not (build := CurrentBuild.of(workspace)):
        raise BuildError("The workspace holds no documents. Run `dvc repro`.")
    if _add(workspace, build.unlisted_texts()):  # or the output of `extract` would keep their copies
        _build(workspace)
        build = CurrentBuild(workspace)
    records, takedowns = build.taken_down(), _listed(workspace)
    ids = {*records["id"], *(line[3:] for line in takedowns.lines if line.startswith("id "))}
    commits = history_of(workspace.root, workspace.lock)
    locks = {name: runs_of(committed_file(workspace.root, one, workspace.lock) or b"") for one, name in commits.items()}

    store = configured_store(workspace)
    with Objects.of(workspace) as objects:
        purge = plan_purge(objects, workspace, store, locks, takedowns, ids)
        counts = [f"{place}: {len(held & purge.files):,} files" for place, held in objects.held.items()]
        raw = records.group_by("source", "file").len().sort("source", "file").iter_rows()
        own = [f"{path}, made by a stage of your own" for path in purge.own_outputs]
        saved = [f"{workspace.changed_outputs}, perhaps"] if workspace.changed_outputs.exists() else []
        graded = (
            path
            for path in workspace.home.glob("ratings/*.jsonl")
            if ids & set(_IDS.findall(path.read_text("utf-8", "replace")))
        )
        saved += (f"{path.relative_to(workspace.home)}, with its grade" for path in graded)
        show(
            Notes("To be removed for good", [*counts, "the store: all that no remaining build needs"]),
            Notes("Older datasets that hold it, or cannot be checked. Delete any copies of them", purge.builds),
            Notes(
                "Raw files that still hold it. They are yours to edit or delete",
                [[f"{source}: ", Span(file, "code"), f" ({count:,})"] for source, file, count in raw],
            ),
            Notes("Other files that still hold it", own + saved),
        )
        if not confirmed(yes, "Purge?"):
            raise BuildError("Nothing was removed. `corpusmill takedown --purge --yes` purges.")
        replies = Replies(workspace.paid_replies, workspace.replies("synthesize@any"))
        forgotten = replies.forget(ids) if workspace.replies("synthesize").exists() else 0
        with store.alone():
            for path in find_garbage(workspace, store, unwanted=purge.files):
                path.unlink()
            store.forget_broken()
            objects.held["DVC's cache"] &= set(objects.places["DVC's cache"].all())
            objects.remove(purge.files)
    if forgotten:
        print(f"Erased {forgotten:,} replies of models.")
        _build(workspace)
    print("Purged. Commit, run `dvc push`, and have each colleague pull and run `corpusmill takedown --purge`.")
    if purge.strangers:
        raise BuildError(
            f"{purge.strangers:,} pushed builds that no commit here records also hold the text. Fetch all branches and "
            "experiments and purge again, or purge in the workspaces that pushed them."
        )
