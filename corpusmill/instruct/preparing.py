"""The one pass over a shard of conversations: tidy, redact, check and label them."""

import json
import re
from collections.abc import Sequence

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.instruct import ConversationSource
from corpusmill.config.redact import Redact
from corpusmill.core.tables.conversations import TRAITS
from corpusmill.dedup.content import content_hashes
from corpusmill.instruct.checks import find_faults
from corpusmill.instruct.formats import Conversation
from corpusmill.instruct.labels import guess_domains
from corpusmill.instruct.markup import convert_html
from corpusmill.instruct.prompt_model import predict
from corpusmill.instruct.reasoning import split_reasoning
from corpusmill.instruct.turns import as_json, instruction, said_by, to_frame
from corpusmill.instruct.values import Unreadable
from corpusmill.llm.families import family_named
from corpusmill.plugins import Plugin, as_text
from corpusmill.prepare.language.identify import LanguageModel, identify
from corpusmill.prepare.privacy.values import redact_values

_LABEL = 80  # characters; a label is cut after redaction, which would miss half of a value
_LEADING = re.compile(r"\A(?:\s*\n| (?=\S))")  # but not the indentation of code


def prepare(
    records: pl.DataFrame,
    source: ConversationSource,
    redaction: Redact,
    languages: LanguageModel,
    cleaners: Sequence[Plugin] = (),
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Build the CONVERSATIONS and TRAITS tables."""
    conversations = [_tidied(text, source) for text in records["text"]]
    for cleaner in cleaners:
        _clean(conversations, cleaner)
    conversations, redactions = redact_values(conversations, redaction)
    frame = to_frame(conversations)
    texts = frame.select(
        prompt=instruction(), spoken=said_by("user", "assistant"), whole=said_by(), answers=said_by("assistant")
    )
    models = [one.get("model", "")[:_LABEL] or source.model or "" for one in conversations]
    families = [(model, one.get("family")) for model, one in zip(models, conversations, strict=True)]
    named = {pair: family_named(*pair) for pair in set(families)}
    language = identify(texts["spoken"], languages)["language"]
    guessed = predict(texts["prompt"], language)
    domain = pl.lit(source.domain) if source.domain else guess_domains(texts["prompt"], guessed["task"])
    guessed = guessed.with_columns(domain=domain)
    kinds = "|".join(name.upper() for name, value in redaction if isinstance(value, bool))
    placeholder = re.compile(re.escape(redaction.placeholder).replace("KIND", f"(?:{kinds})"))
    traits = {
        "faults": [
            one.get("faults") or find_faults(one, placeholder, count > 0)
            for one, count in zip(conversations, redactions, strict=True)
        ],
        "turns": frame["messages"].list.len(),
        "bytes": texts["whole"].str.len_bytes(),
        "answer_bytes": texts["answers"].str.len_bytes(),
        "text_hash": [_hash([one["messages"], one["tools"]]) for one in conversations],
        "prompt_hash": [_hash([one["messages"][:-1], one["tools"]]) for one in conversations],
        "instruction_hash": content_hashes(texts["prompt"]).bin.head(8).bin.reinterpret(dtype=pl.UInt64).fill_null(0),
        "pair": [int.from_bytes(bytes(one["pair"])) if "pair" in one else None for one in conversations],
        "label": [one.get("label") for one in conversations],
        "redactions": redactions,
        "model": models,
        "family": [named[pair] for pair in families],
        "given_score": [one.get("score") for one in conversations],
        "language": language,
    }
    for label in guessed:
        traits[label.name] = [
            one.get(label.name, "")[:_LABEL].lower() or guess for one, guess in zip(conversations, label, strict=True)
        ]
    return frame, pl.DataFrame(traits, TRAITS.schema)


def _tidied(text: str, source: ConversationSource) -> Conversation:
    nothing: Conversation = {"messages": [], "tools": [], "faults": ["unreadable"]}
    if not text:
        return nothing
    conversation: Conversation = json.loads(text)
    try:
        convert_html(conversation, source.html)
    except Unreadable as fault:
        return nothing | {"faults": [str(fault)]}
    for turn in conversation["messages"]:
        turn["content"] = _LEADING.sub("", turn["content"].replace("\r\n", "\n").rstrip(), 1)
        if turn["role"] == "assistant":
            split_reasoning(turn)
        if not source.reasoning:
            turn.pop("reasoning_content", None)
    return conversation


def _clean(conversations: Sequence[Conversation], cleaner: Plugin) -> None:
    turns = [turn for one in conversations for turn in one["messages"] if turn["role"] != "tool"]
    texts = pl.Series("text", [turn["content"] for turn in turns], pl.String).to_frame()
    for turn, text in zip(turns, cleaner.apply(texts, "text", as_text, pl.String)["text"], strict=True):
        turn["content"] = text or ""


def _hash(value: object) -> int:
    return xxh3_64_intdigest(as_json(value).encode())
