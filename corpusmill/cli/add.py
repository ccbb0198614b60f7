"""`corpusmill add`"""

import os
import re
import sys
import tempfile
import textwrap
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from corpusmill.cli.params import masked_path, save_params
from corpusmill.config.base import NAME_PATTERN, NAME_RULE, PROFILES
from corpusmill.config.load import parse_config, read_params
from corpusmill.config.model import Config
from corpusmill.config.references import file_references
from corpusmill.config.sources import KINDS, Source
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.pipeline.downloads import pins_undone_on_failure
from corpusmill.pipeline.hashing import LocalFiles
from corpusmill.pipeline.paths import TEMPLATE, Workspace
from corpusmill.pipeline.pinning import list_source, pin, remote_files
from corpusmill.pipeline.pins import write_pin
from corpusmill.pipeline.planning import pinned_plugin
from corpusmill.review.display import counted
from corpusmill.sources.corpora import Corpora
from corpusmill.sources.faults import check_named_fields, describe_faults
from corpusmill.sources.fetching.listing import list_files
from corpusmill.sources.fetching.transfer import RemoteFile, fetch, fetch_start
from corpusmill.sources.kinds import check_readable, kind_of
from corpusmill.sources.profiles import guess_profile, is_converted, is_of_books, is_reddit, is_source_tree, read_sample
from corpusmill.sources.record import Reading

_SECRET = re.compile(r"^\w+://[^/]*@|\?(?:.*&)?[\w-]*(?:signature|sig|token|key|credential|password)=", re.IGNORECASE)
_COMMENTS = re.compile(r"\bRC_|comments")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # control characters in a document must not reach the terminal
_DEFAULT_SET = "sft"
_PASSAGE_BYTES = 20_000
_PREVIEW_BYTES = 16 << 20
_EXAMPLES = """\
It shows the first documents as they will be read, and writes the source to params.yaml.

examples:
  corpusmill add web '/data/crawl/*.warc.gz'
  corpusmill add notes notes.csv --text-field Body
  corpusmill add zhwiki zhwiki.xml.bz2 --domain wiki
  corpusmill add gsm8k test.jsonl --kind eval
  corpusmill add goal questions.csv --kind aim
  corpusmill add alpaca alpaca.json --kind instruct
"""
_OPTIONS_OF_ALL = ("command", "name", "path", "kind", "encoding", "header_row")
_SECTIONS = {"eval": "evals", "aim": "aim"}  # of the kinds that are read as items
_OPTIONS = {**dict.fromkeys(_SECTIONS, ("fields", "exclude")), "instruct": ("fields", "model", "domain")}


def configure(parser: ArgumentParser) -> None:
    parser.usage, parser.epilog = "%(prog)s NAME WHERE [options]", _EXAMPLES
    add = parser.add_argument
    add("name", metavar="NAME", help="how reports and parameters refer to it")
    add("path", metavar="WHERE", nargs="+", help="a file, folder, glob in quotes, URL, or short name such as fineweb")
    about = f"eval, aim, instruct, a plugin's name, or a format that file names do not show: {', '.join(KINDS)}"
    add("--kind", metavar="KIND", help=about)
    add("--domain", help="its part of the mixture (default: NAME), or its instruction set (default: sft)")
    add("--encoding", help="of text, JSON and CSV files that are not UTF-8")
    add("--header-row", type=int, metavar="LINE", help="the line of a CSV file that names its columns; 0 for none")

    add = parser.add_argument_group("sources").add_argument
    add("--profile", choices=PROFILES, help="the kind of text, which decides its rules (default: found from a sample)")
    add("--licence", "--license", metavar="SPDX_ID", help="of documents that state none")
    add("--like", metavar="SHORT_NAME", help="read your own copy of a public corpus with that corpus's layout")
    add("--files", type=int, dest="max_files", metavar="N", help="take only the first N files")
    add("--exclude", action="append", metavar="PATTERN", help="leave these files out; may be repeated")
    add("--index", action="store_const", const=True, help="WHERE is the address of a list of URLs")
    add("--discard-downloads", action="store_const", const=False, dest="keep_downloads", help="delete each once read")
    add("--text-field", metavar="FIELD", help="the field that holds the text of each record, such as page.body")
    add("--metadata", action="append", metavar="FIELD", help="keep this field, to filter on; may be repeated")
    add("--separator", type=_unescaped, metavar="TEXT", help=r"between the documents of a text file, such as '\n'")
    add("--ocr", metavar="LANGUAGES", help="Tesseract's languages for scanned PDF pages, such as deu+eng")
    add("--plugin", metavar="FILE", help="the Python file that defines the reader which --kind names")
    add("--pdf-converter", metavar="COMMAND", help="run this on each PDF, with {input} and {output} in it")

    add = parser.add_argument_group("evaluation sets, examples to aim at, and instruction data").add_argument
    add(
        "--field",
        action="append",
        dest="fields",
        metavar="FIELD",
        help="the question's field; repeat it for the answer's",
    )
    add("--model", help="of instruction data: the model that wrote the answers")


def _unescaped(typed: str) -> str:
    return typed.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\f", "\f")


def run(arguments: Namespace) -> None:
    _check_arguments(arguments)
    workspace = Workspace.find()
    with pins_undone_on_failure(workspace):
        _add(workspace, arguments)


def _add(workspace: Workspace, arguments: Namespace) -> None:
    values = read_params(workspace.params, resolve=False)
    if arguments.kind == "instruct":
        summary = _add_instruct(workspace, values, arguments)
    else:
        section = _SECTIONS.get(arguments.kind, "sources")
        declared = values[section] = values.get(section) or {}
        if arguments.name in declared:
            raise BuildError(f"{section}.{arguments.name} exists. Choose another name, or edit it in params.yaml.")
        summary = (_add_source if section == "sources" else _add_items)(workspace, values, arguments)
    save_params(workspace, values)
    print(f"Added {arguments.name}: {summary}.")


def _check_arguments(arguments: Namespace) -> None:
    if not re.fullmatch(NAME_PATTERN, arguments.name):
        raise BuildError(f"The first argument is a name for the data, such as web, and {NAME_RULE}.")
    if len(arguments.path) > 1:
        raise BuildError(
            "A source has one path. Put a glob in quotes, so that the shell leaves it whole; "
            "or add each path under a name of its own, with the same --domain."
        )
    given = {key for key, value in vars(arguments).items() if value is not None and key not in _OPTIONS_OF_ALL}
    if arguments.kind in _OPTIONS and given - set(_OPTIONS[arguments.kind]):
        own = "and --exclude" if arguments.kind in _SECTIONS else "--domain and --model"
        raise BuildError(f"With --kind {arguments.kind}, the options are --field, --encoding, --header-row, {own}.")
    if arguments.kind not in _OPTIONS and given & {"fields", "model"}:
        raise BuildError("--field and --model need --kind eval, aim or instruct. A source's text is in --text-field.")


def _stored_path(workspace: Workspace, typed: str) -> str:
    """Relative inside the workspace and absolute outside it, so that the workspace can be moved."""
    if _SECRET.search(typed):
        raise BuildError(
            "That address holds a secret, and params.yaml is committed. Put a login in ~/.netrc, a Hub token in "
            "HF_TOKEN, or keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or download the file and add the copy."
        )
    if "://" in typed:
        return masked_path(workspace, typed)
    path = Path(os.path.normpath(Path.cwd() / Path(typed).expanduser()))
    if workspace.root.is_relative_to(path) or path == workspace.data:
        raise BuildError(f"{path} holds the workspace's own files. Name the folder that has only the raw data.")
    return masked_path(
        workspace, str(path.relative_to(workspace.root) if path.is_relative_to(workspace.root) else path)
    )


def _parse(values: dict[str, Any]) -> Config:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(values), resolve=True)
    except OmegaConfBaseException as error:
        cause = str(error).partition("\n")[0]
        raise BuildError(f"{error.full_key}: {cause}. In params.yaml, `${{...}}` stands for another key.") from None
    return parse_config(resolved, proposed=True)


def _add_items(workspace: Workspace, values: dict[str, Any], arguments: Namespace) -> str:
    from corpusmill.contamination.items import benchmarks_of, describe

    name, section = arguments.name, _SECTIONS[arguments.kind]
    entry = {"path": _stored_path(workspace, arguments.path[0]), "fields": arguments.fields}
    entry |= {"encoding": arguments.encoding or "utf-8", "header_row": arguments.header_row}
    values[section][name] = entry | {"exclude": arguments.exclude or []}
    declared = getattr(_parse(values), section)[name]
    files = pin(workspace, *next(file_references(declared, f"{section}.{name}"))).files
    return describe(*benchmarks_of({name: declared}, lambda _: files, section))


def _add_instruct(workspace: Workspace, values: dict[str, Any], arguments: Namespace) -> str:
    from corpusmill.instruct.reading import check_source

    path = _stored_path(workspace, arguments.path[0])
    name, fields = arguments.domain or _DEFAULT_SET, arguments.fields or []
    key = f"instruct.{name}.sources.{arguments.name}"
    sets = values["instruct"] = values.get("instruct") or {}
    sources = sets.setdefault(name, {}).setdefault("sources", {})
    if arguments.name in sources:
        raise BuildError(f"{key} exists. Choose another name, or edit it in params.yaml.")
    if len(fields) > 2:
        raise BuildError("Give --field at most twice: the prompt's field, then the answer's.")
    named = dict(zip(("prompt_field", "response_field"), fields, strict=False))
    named["header_row"] = arguments.header_row
    sources[arguments.name] = {"path": path, **named, "encoding": arguments.encoding, "model": arguments.model}
    dataset = _parse(values).instruct[name]
    source = dataset.sources[arguments.name]
    files = pin(workspace, *next(file_references(source, key))).files
    summary = check_source(key, files, source)

    # Write out every key, since `dvc exp run -S` can set only those that exist.
    sources[arguments.name] = {"path": path} | source.model_dump(mode="json")
    sets[name] = dataset.model_dump(mode="json") | sets[name]
    return f"a source of the instruction set {name}, whose first records are in the format {summary}"


def _add_source(workspace: Workspace, values: dict[str, Any], arguments: Namespace) -> str:
    name = arguments.name
    entry = values["sources"][name] = _declare(workspace, arguments)
    source, listing = _parse(values).sources[name], None
    with tempfile.TemporaryDirectory() as folder:
        if source.is_remote:
            from corpusmill.pipeline.pinning import make_pin

            files = remote_files(workspace, source, listing := make_pin(workspace, source))
            check_readable(name, source, [file.name for file in files])
            shown = _first_copies(files, Path(folder))
        else:
            shown = files = _local_files(workspace, source)
        if not source.kind and (files[0].digest.startswith("commit:") or is_source_tree(shown)):
            entry["kind"] = "code"
        elif not source.kind and is_converted(files):
            entry["kind"] = "converted"
        elif not (source.kind or source.text_field) and is_reddit(shown):
            entry["kind"] = "reddit"
        config = _parse(values)
        source = config.sources[name]
        if not source.is_remote:
            shown = files = _local_files(workspace, source)
            check_readable(name, source, [file.name for file in files])
        plugin = pinned_plugin(workspace, f"sources.{name}", source)
        sample = read_sample(shown, Reading(source.layout, config.extract, plugin=plugin))
    faults = describe_faults(name, sample.lazy())
    check_named_fields(name, source.layout, sample.lazy())
    profile = entry.get("profile") or guess_profile(name, sample)
    _show(sample, faults)
    if not source.is_remote and (unread := list_source(workspace, source).unread):
        first, reason = next(iter(unread.items()))
        print(f"{counted(len(unread), 'file')} will be counted and not read, such as {first!r} ({reason}).")

    file_kinds = {*sample["kind"], *(source.kind or kind_of(file.name) for file in files)}
    values["sources"][name] = source.options_for(file_kinds) | {"profile": profile}
    if is_of_books(sample, profile):
        values["sources"][name]["split_bytes"] = _PASSAGE_BYTES
        print(
            f"These are long documents. They will be split into passages of up to {_PASSAGE_BYTES:,} bytes, so that "
            f"they can meet any share. To keep them whole, set sources.{name}.split_bytes to null."
        )
    mix = values.setdefault("mix", {})
    for parent, key in ((mix, "weights"), (mix, "max_epochs"), (mix.setdefault("anneal", {}), "weights")):
        parent.setdefault(key, {}).setdefault(source.domain, None)
    if listing:
        write_pin(workspace, workspace.pin(name), listing)
        print(f"Pinned {len(files):,} of {listing['available']:,} files in pins/{name}.json. Commit it.")
    kinds = ", ".join(kind for kind, _ in Counter(sample.filter(pl.col("error").is_null())["kind"]).most_common())
    size = sum(file.size for file in files) / 1e6
    return f"{counted(len(files), 'file')} ({kinds}), {size:,.1f} MB, domain {source.domain}, profile {profile}"


def _declare(workspace: Workspace, arguments: Namespace) -> dict[str, Any]:
    """The source's keys. Options that were typed override those of a short name."""
    typed = arguments.path[0]
    corpora = Corpora(*(folder / "corpora.yaml" for folder in (TEMPLATE / "conf", workspace.presets)))
    entry = {"path": _stored_path(workspace, typed)}
    if "://" not in typed and not list_files(workspace.locate(entry["path"])).names:
        if not (known := corpora.source(typed)):
            names = "" if "." in typed else f", and is none of the short names {', '.join(corpora.names)}"
            raise BuildError(f"'{typed}' matches no file{names}.")
        entry = known
    given = {key: value for key, value in vars(arguments).items() if key in Source.model_fields and value is not None}
    if arguments.plugin:
        given["plugin"] = _stored_path(workspace, arguments.plugin)
    layout = corpora.layout(arguments.like) if arguments.like else {}
    return {"domain": arguments.name} | entry | layout | given | {"path": entry["path"]}


def _local_files(workspace: Workspace, source: Source) -> list[HashedFile]:
    folder, names, _ = list_source(workspace, source)
    return list(LocalFiles(folder, names, [(folder / name).stat().st_size for name in names], [""] * len(names)))


def _first_copies(files: Sequence[HashedFile], folder: Path) -> list[HashedFile]:
    """Enough to show documents: the first few small files, or the head of a large one if its format can be cut."""
    copies: list[HashedFile] = []
    # Reddit's comments give no document without their submissions.
    for file in sorted(files, key=lambda file: (kind_of(file.name) is None, bool(_COMMENTS.search(file.name))))[:3]:
        assert isinstance(file, RemoteFile)
        own = folder / str(len(copies))
        if file.size > _PREVIEW_BYTES and kind_of(file.name) in ("warc", "jsonl", "csv", None):
            fetch_start(file.url, own, _PREVIEW_BYTES)
            return [HashedFile(file.name, file.size, "", own), *copies]
        fetch(file.url, path := file.path if file.keep else own, file.size, file.digest)
        copies.append(HashedFile(file.name, file.size, "", path))
        if file.size > _PREVIEW_BYTES:
            break
    return copies


def _show(sample: pl.DataFrame, faults: list[str]) -> None:
    lines = []
    for row in sample.filter(pl.col("error").is_null()).head(3).iter_rows(named=True):
        place = row["file"] + (f" at {row['position']}" if row["position"] else "")
        lines.append(" | ".join(filter(None, [place, row["url"], row["title"], row["licence"]]))[:200])
        text = [line for line in row["text"][:400].splitlines() if line.strip()]
        lines += [textwrap.indent("\n".join(text[:6]), "    "), ""]
    shown = _CONTROLS.sub("", "\n".join([*lines, *(f"In the sample of {fault}" for fault in faults)]))
    print(shown.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
