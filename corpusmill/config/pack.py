from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpusmill.config.base import Section


class Pack(Section):
    """The files in `data/dataset`."""

    format: Literal["nanogpt", "llmc", "megatron", "nanotron", "parquet", "jsonl"] = "nanogpt"
    """`nanogpt` is a headerless stream of tokens. `parquet` and `jsonl` hold text."""
    layout: Literal["stream", "blocks", "best_fit"] = "stream"
    """Documents back to back; that stream cut into rows of `length`; or rows of whole documents, padded."""
    length: Annotated[int, Field(ge=2, le=1 << 24)] = 2048
    """The tokens in a row of `blocks` or `best_fit`."""
    file_tokens: Annotated[int, Field(ge=1000)] | None = None
    """Cut each phase into numbered files of about this many tokens. Null writes one file for each phase."""

    @model_validator(mode="after")
    def _layout_suits_format(self) -> Self:
        if self.layout != "stream" and self.format in ("megatron", "parquet", "jsonl"):
            raise ValueError(f"the readers of format {self.format} cut their own rows, so it needs layout stream")
        return self
