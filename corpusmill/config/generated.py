"""Files generated from the declarations: the editor schema, the reference page and the presets that list every rule."""

import json
from collections.abc import Iterator
from typing import Any

import yaml

from corpusmill.config.filter import Filter
from corpusmill.config.model import Config
from corpusmill.config.pages import JUNK
from corpusmill.config.rules import declared_rules

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"array": "list", "object": "map", "string": "text"}
_INTRODUCTION = """\
# Parameters

Every key of `params.yaml`. DVC needs each section to be in the file, if only as `{}`; a key that is left out of one has
its default. To set a key that is not in the file, such as a new entry of a map, put `+` before it:
`dvc exp run -S +mix.languages.zh=0.3`. `conf/params.schema.json` gives editors the same list. `make generated` writes
both from `corpusmill/config`.
"""


def editor_schema() -> str:
    return json.dumps(Config.model_json_schema(), indent=1, ensure_ascii=False) + "\n"


def reference_page() -> str:
    schema = Config.model_json_schema()
    parts = [_INTRODUCTION]
    for key, field in schema["properties"].items():
        key, section = _section(key, field, schema) or (key, {})
        rows = "".join(_rows(key, section, schema))
        parts.append(
            f"## {key}\n\n{section['description']}\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n{rows}"
        )
    return "\n".join(parts)


def _section(key: str, field: dict[str, Any], schema: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
    """The section that a field holds, alone or in a map."""
    field = field.get("anyOf", [field])[0]
    if "$ref" in field:
        return key, schema["$defs"][field["$ref"].rpartition("/")[2]]
    values = [*field.get("patternProperties", {}).values(), field.get("additionalProperties")]
    return next((_section(f"{key}.NAME", value, schema) for value in values if isinstance(value, dict)), None)


def _rows(prefix: str, section: dict[str, Any], schema: dict[str, Any]) -> Iterator[str]:
    for name, field in section["properties"].items():
        key = f"{prefix}.{name}"
        if (inner := _section(key, field, schema)) and "properties" in inner[1]:
            yield from _rows(*inner, schema)
            continue
        default = f"`{json.dumps(field['default'], ensure_ascii=False)}`" if "default" in field else ""
        default = "required" if name in section.get("required", []) else default or "empty"
        cells = (f"`{key}`", default, _values(field), " ".join(field["description"].split()))
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _values(field: dict[str, Any]) -> str:
    if "anyOf" in field:
        return " or ".join(map(_values, field["anyOf"]))
    if "enum" in field or "const" in field:
        return ", ".join(f"`{choice}`" for choice in field.get("enum") or [field["const"]])
    kind = field.get("type", "object")
    bounds = ", ".join(f"{sign} {field[name]:g}" for name, sign in _BOUNDS.items() if name in field)
    return f"{_TYPES.get(kind, kind)} {bounds}".strip()


# These keys are about what a user wants or is allowed to train on, not about the quality of text.
_LEFT_ALONE: tuple[str, ...] = ("languages", "min_language_score", "min_language_share", "licences", "max_redactions")
_LEFT_ALONE += ("topics", "exclude_topics", "formats", "exclude_formats")


def rule_presets() -> dict[str, str]:
    """The text of each preset, by its path under conf/."""
    defaults, rules = Filter(), declared_rules(Filter)
    usual = {key: getattr(defaults, key) for key in rules if key not in _LEFT_ALONE}
    base = {key: usual[key] if rules[key].harmful or rules[key].profiles == ("code",) else None for key in usual}
    base |= {f"max_{kind}": None for kind in JUNK}  # no published pipeline has them
    return {
        "base_rules.yaml": _preset("Where presets start: every rule off, but for those on code and on harm.", base),
        "filter/default.yaml": _preset("The default rules, to return to after another preset.", usual),
        "filter/none.yaml": _preset("Every rule off, those on languages, licences and harm too.", dict.fromkeys(rules)),
    }


def _preset(purpose: str, limits: dict[str, Any]) -> str:
    values = Config().model_dump(
        mode="json", include={"clean": {"menus", "lines"}, "signals": {"prose_only"}, "filter": {"fineweb2_limits"}}
    )
    values["filter"] = limits | values["filter"]
    heading = f"# @package _global_\n# {purpose}\n# Generated from corpusmill/config.\n"
    return heading + yaml.safe_dump(values, sort_keys=False)
