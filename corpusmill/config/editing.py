"""Changes values in the text of a YAML file, and leaves its comments and layout as they are.

ruamel.yaml's round trip would put a new entry below the comment that introduces the next section.
"""

import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import orjson
import yaml

from corpusmill.config.load import format_params, params_from
from corpusmill.core.errors import BuildError

Values = dict[str, Any]
_Edit = tuple[int, int, str]  # what replaces text[start:end]
_Dump = Callable[[Values], str]


def edit_params(content: bytes, values: Values) -> bytes:
    return edit_yaml("params.yaml", content, values, partial(params_from, resolve=False), format_params)


def edit_yaml(name: str, content: bytes, values: Values, load: Callable[[bytes], Values], dump: _Dump) -> bytes:
    """`content`, changed so that it loads as `values`. A new key goes below the key that precedes it in `values`."""
    with suppress(BuildError, UnicodeDecodeError):
        text = content.decode().replace("\r\n", "\n").removesuffix("\n") + "\n"
        root: Any = yaml.compose(text, yaml.SafeLoader)
        edits = _edits(text, root, load(content), values, dump) if root else [(len(text), len(text), dump(values))]
        # From the end, so that positions stay valid. If two insertions coincide, the inner map's comes first.
        for start, end, new in reversed(sorted(edits, key=lambda edit: edit[0])):  # noqa: C413
            text = text[:start] + new + text[end:]
        edited = text.replace("\n", "\r\n" if b"\r\n" in content else "\n").encode()
        if load(edited) == values:
            return edited
    raise BuildError(
        f"{name} cannot be edited without changing other values. "
        "Save it as UTF-8, and write out any alias (`*name`) in the sections that change."
    )


def _edits(text: str, node: yaml.MappingNode, old: Values, new: Values, dump: _Dump) -> Iterator[_Edit]:
    written = {key.value: (key, value) for key, value in node.value}
    for name, (key, current) in written.items():
        if name not in old or (name in new and old[name] == new[name]):
            continue
        start, end, column = key.start_mark.index, _end(text, key, current), key.start_mark.column
        line_start, line_end = start - column, text.index("\n", end)
        if name not in new:
            yield line_start, line_end + 1, _comments(text[line_start:line_end], column)
        elif _can_edit_inside(current, old[name], new[name]):
            yield from _edits(text, current, old[name], new[name], dump)
        elif node.flow_style:
            yield start, end, _inline({name: new[name]})
        else:
            first, newline, rest = _block({name: new[name]}, column, dump).partition("\n")
            above = _comments(text[line_start:end], column)
            yield line_start, line_end, above + first + text[end:line_end] + newline + rest

    added: dict[str | None, Values] = {}
    previous = None
    for name, value in new.items():
        if name in written:
            previous = name
        elif name not in old or old[name] != value:
            added.setdefault(previous, {})[name] = value
    kept = [name for name in written if name in new or name not in old]
    for previous, entries in added.items():
        end = _end(text, *written[previous or kept[-1]]) if kept else node.start_mark.index + 1
        if node.flow_style:
            yield end, end, (", " if kept else "") + _inline(entries)
        else:
            line_end = text.index("\n", end)
            yield line_end, line_end, "\n" + _block(entries, node.value[0][0].start_mark.column, dump)


def _can_edit_inside(node: yaml.Node, old: Any, new: Any) -> bool:
    if not (isinstance(node, yaml.MappingNode) and isinstance(new, dict) and old.keys() & new.keys()):
        return False
    return not node.flow_style or old.keys() <= new.keys()


def _comments(entry: str, column: int) -> str:
    """The comments inside an entry that is being replaced, each on a line of its own."""
    outside_values = list(entry)
    for token in yaml.scan(entry, yaml.SafeLoader):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            start, end = token.start_mark.index, token.end_mark.index
            outside_values[start:end] = " " * (end - start)
    return "".join(" " * column + comment.rstrip() + "\n" for comment in re.findall("#.*", "".join(outside_values)))


def _end(text: str, *nodes: yaml.Node) -> int:
    """Where the last value ends. PyYAML's own end mark for a block includes the comments below it."""
    last = nodes[-1]
    if isinstance(last, yaml.CollectionNode) and not last.flow_style:
        end = _end(text, *last.value[-1]) if isinstance(last, yaml.MappingNode) else _end(text, last.value[-1])
    else:
        end = len(text[: last.end_mark.index].rstrip())
    return max(end, nodes[0].end_mark.index) if len(nodes) > 1 else end  # an alias has the marks of its anchor


def _block(values: Values, column: int, dump: _Dump) -> str:
    return textwrap.indent(dump(values), " " * column).removesuffix("\n")


def _inline(values: Values) -> str:
    return orjson.dumps(values).decode()[1:-1]
