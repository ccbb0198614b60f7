from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from corpusmill.config.base import Count, Files, Name, Section, Share
from corpusmill.config.filter import FieldTest
from corpusmill.config.sources import RecordFiles
from corpusmill.core.errors import suggest

Phrases = Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]

OVER_DOCUMENTS = ("prompt", "label", "rephrase")
STYLES = ("article", "qa", "tutorial")  # of the ready prompt for `rephrase`
ORIGIN_FIELDS = (
    "id",
    "document",
    "part",
    "url",
    "license",
    "model",
    "model_family",
)  # of a record made from a document

_DEFAULTS: dict[str, dict[str, object]] = {
    "prompt": {"count": None, "samples": 1},
    "label": {"count": 2000, "samples": 1, "temperature": 0, "max_tokens": 400, "max_parts": 1},
    "rephrase": {"count": None, "samples": 1, "max_tokens": 2048, "styles": ["article"]},
    "answer": {"count": None, "samples": 1, "max_tokens": 4096},
}
_KINDS_OF_KEY = {
    "topics": ("textbook",),
    "seeds": ("self_instruct", "textbook", "maths", "answer"),
    "prompt": (*OVER_DOCUMENTS, "answer"),
    "where": OVER_DOCUMENTS,
    "reply_schema": ("prompt", "label"),
    "rubric": ("label",),
}


def _as_test(value: object) -> object:
    if isinstance(value, dict | FieldTest | None):
        return value
    return {"one_of": value if isinstance(value, list) else [value]}


class Synthesis(Section):
    """Data written by a model. A source, an instruction set or `classifier.labels` reads it as `synthesis:NAME`."""

    kind: Literal["prompt", "label", "rephrase", "answer", "self_instruct", "textbook", "maths"]
    """`prompt` runs your prompt over kept documents, `label` grades them, and `rephrase` rewrites them. `answer`
    answers a set of prompts. `self_instruct` writes new tasks from seed tasks, `textbook` writes passages from topics
    or documents, and `maths` writes verified solutions to problems."""
    llm: Name
    """The entry of `llms` that writes it."""
    seeds: Annotated[str, RecordFiles(download=True)] | None = None
    """The prompts, seed tasks, documents, or problems with their known answers: a file, folder, glob or URL."""
    prompt: Annotated[str, Files()] | None = None
    """A Jinja file. For `label`, `rephrase` and `answer`, it replaces the ready prompt."""
    where: dict[str, Annotated[FieldTest | None, BeforeValidator(_as_test)]] = Field(default_factory=dict)
    """Which kept documents to use, by any column of `documents()` or `metadata.FIELD`, such as
    `{source: web, quality: {least: 0.6}}`. A document with no value fails `least`, `most` and `one_of`."""
    count: Annotated[int, Field(ge=1)] | None = 100
    """The number of new instructions to write, or the maximum number of documents, prompts, topics or problems to use.
    Null is all of them, and the default for `prompt`, `rephrase` and `answer`. For `label` the default is 2,000."""
    temperature: Annotated[float, Field(ge=0, le=2)] = 0.7
    """The model's sampling temperature. For `label` the default is 0."""
    max_tokens: Annotated[int, Field(ge=1)] = 1024
    """The maximum length of a reply. A reply that is cut off at this limit is dropped. The default is 400 for `label`,
    2,048 for `rephrase` and 4,096 for `answer`."""
    seed: Count = 1
    """Chooses the seeds or documents, and is sent with each request. Changing it makes new, paid requests."""
    part_bytes: Annotated[int, Field(ge=200)] = 4000
    """A longer document is sent in parts of at most this size."""
    max_parts: Annotated[int, Field(ge=1)] | None = None
    """Send only the first parts of a document. Null sends all. `label` always sends one."""
    reply_schema: dict[str, Any] | None = None
    """`prompt`, `label`: the JSON Schema of an object, which each reply must be. Null asks for text, or for `label` a
    `reason` and a `score` from 0 to 5."""
    rubric: str | None = None
    """`label`: what earns each grade from 0 to 5. Null grades educational value."""
    max_lost_numbers: Share = 0
    """`rephrase`: the largest share of a part's numbers that a reply may leave out."""
    max_rouge: Share = 0.7
    """`self_instruct`: the highest ROUGE-L F1 between a new instruction and any seed or earlier one."""
    topics: list[Annotated[str, Field(min_length=1)]] = Field(default_factory=list)
    """`textbook`: what to write about, besides or in place of `seeds`."""
    text_field: str | None = None
    """`textbook`, `answer`: the field of `seeds` that holds the text. Null finds it as in a source, or for `answer` as
    in instruction data."""
    separator: Annotated[str, Field(min_length=1)] | None = None
    """`textbook`, `answer`: the string between the seeds of a text file, such as `"\\n"` for one per line."""
    audiences: Phrases = ["secondary school students", "university students"]  # noqa: RUF012
    """`textbook`: a passage is written for each of these, in each style."""
    styles: Phrases = ["textbook chapter"]  # noqa: RUF012
    """`textbook`: such as `tutorial`, `story` or `blog post`. `rephrase`: any of `article`, which is its default, `qa`
    and `tutorial`."""
    samples: Annotated[int, Field(ge=1, le=1024)] = 4
    """The number of replies to request for each problem, prompt or part. The default is 1, except for `maths`."""

    @property
    def reads_documents(self) -> bool:
        return self.kind in OVER_DOCUMENTS

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_kind(cls, given: object) -> object:
        return _DEFAULTS.get(str(given.get("kind")), {}) | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key, kinds in _KINDS_OF_KEY.items():
            if getattr(self, key) and self.kind not in kinds:
                raise ValueError(f"has `{key}`, which only the kind {' or '.join(f'`{one}`' for one in kinds)} reads")
        if not (self.seeds or self.topics or self.reads_documents):
            raise ValueError("should give `seeds` or `topics`" if self.kind == "textbook" else "should give `seeds`")
        if self.kind == "prompt" and not self.prompt:
            raise ValueError("should give `prompt`, a Jinja file")
        if self.kind == "self_instruct" and not self.count:
            raise ValueError("should give `count`, the number of instructions to write")
        if self.kind == "label" and (self.max_parts, self.samples) != (1, 1):
            raise ValueError("grades each document once, from its start. To show the model more, raise `part_bytes`")
        if self.kind == "rephrase" and not self.prompt and (unknown := sorted({*self.styles} - {*STYLES})):
            raise ValueError(f"has no ready prompt for the style '{unknown[0]}'. {suggest(unknown[0], STYLES)}")
        return self

    @model_validator(mode="after")
    def _schema_makes_records(self) -> Self:
        if self.reply_schema is None:
            return self
        from jsonschema import SchemaError

        from corpusmill.core.json_schema import validator_of

        try:
            validator_of(self.reply_schema).check_schema(self.reply_schema)
        except SchemaError as error:
            raise ValueError(f"has a faulty `reply_schema`: at {error.json_path}, {error.message}") from None
        if self.reply_schema.get("type") != "object":
            raise ValueError("should have `type: object` in its `reply_schema`, since each reply becomes a record")
        if taken := [name for name in self.reply_schema.get("properties", {}) if name in ORIGIN_FIELDS]:
            raise ValueError(f"has `{taken[0]}` in its `reply_schema`, which every record has already. Rename it")
        if self.kind == "label" and "score" not in self.reply_schema.get("required", []):
            raise ValueError("should list `score` under `required` in its `reply_schema`: the classifier learns that")
        return self
