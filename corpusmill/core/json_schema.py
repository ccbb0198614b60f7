"""JSON Schema, as the `jsonschema` library checks it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def validator_of(schema: dict[str, Any]) -> "Validator":
    """Resolves a `$ref` only within the schema. The library's default would download any address that one names."""
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    return validator_for(schema, Draft202012Validator)(schema, registry=Registry())
