"""One interface over Hugging Face's `tokenizers` and OpenAI's `tiktoken`."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from corpusmill.config.tokenizer import Tokenizer
from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.prepare.tokens.byte_pairs import LLAMA3_PATTERN, QWEN_PATTERN, BytePairs, known_pattern

if TYPE_CHECKING:
    from corpusmill.core.text.buffers import Texts
    from corpusmill.prepare.tokens.memo import Memo

_USUAL_END_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<｜end▁of▁sentence｜>", "[EOS]", "[SEP]")
# tiktoken's pattern matcher overflows its stack on a long run of one class of characters, so such a run is cut.
_LONG_RUN = re.compile(r"(?<!\s)\s{10000,}|(?<!\S)\S{10000,}")
# Prefixed to a special token so that no text matches it: a noncharacter, then a space, at which words are split.
_HIDING_PREFIX = "\ufdd0 "


@dataclass(frozen=True)
class TokenizerChoice:
    """A tokenizer as it is sent to workers."""

    encoding: str | None  # tiktoken's name for it; otherwise there are files
    files: tuple[HashedFile, ...]
    end_token: str | None

    @classmethod
    def of(cls, settings: Tokenizer, files: Sequence[HashedFile]) -> "TokenizerChoice":
        return cls(None if files else settings.name, tuple(files), settings.end_token)


class Codec(Protocol):
    """Text that spells out a special token is encoded as ordinary text."""

    vocabulary: int  # one more than the highest id
    start: list[int]  # what the tokenizer's template puts before a text
    end: int

    @property
    def token_bytes(self) -> "Texts | None":
        """The bytes of each token, if the vocabulary is byte-level."""

    @property
    def unknown_token(self) -> str | None:
        """What a word that the vocabulary lacks is decoded as."""

    @property
    def memo(self) -> "Memo | None":
        """A quicker way for much text, if the tokenizer encodes each word by itself."""

    def encode(self, text: str) -> NDArray[Any]: ...

    def decode(self, ids: list[int]) -> str: ...


def dtype_of(codec: Codec) -> np.dtype[Any]:
    return np.dtype("<u2" if codec.vocabulary <= 1 << 16 else "<u4")


@cache
def load_codec(choice: TokenizerChoice) -> Codec:
    return _Tiktoken(choice) if choice.encoding else _HuggingFace(choice)


class _HuggingFace:
    def __init__(self, choice: TokenizerChoice) -> None:
        import tokenizers

        from corpusmill.prepare.tokens.huggingface import CAN_COMPILE, HuggingFaceTokenizer

        files = {file.name: file.path for file in choice.files}
        try:
            settings = json.loads(path.read_bytes()) if (path := files.pop("tokenizer_config.json", None)) else {}
        except ValueError as error:
            raise BuildError(f"tokenizer.name: its tokenizer_config.json is not valid JSON: {error}") from None
        if len(files) != 1:
            raise BuildError("tokenizer.name: expected one tokenizer.json. Convert other formats with `transformers`.")
        [(name, path)] = files.items()
        self._path = path
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(path))
            if isinstance(tokenizer.model, tokenizers.models.Unigram | tokenizers.models.WordLevel):
                tokenizer = tokenizers.Tokenizer.from_str(_hide_special_tokens(tokenizer.to_str()))
            self._tokenizer = HuggingFaceTokenizer(tokenizer, special_as_text=True)
            self._slow_tokenizer = None if CAN_COMPILE else tokenizer
            self._is_byte_level = isinstance(tokenizer.decoder, tokenizers.decoders.ByteLevel)
        except Exception as error:  # the library raises the base class
            raise BuildError(f"tokenizer.name: {name} is not a tokenizer.json that can be loaded: {error}") from None

        vocabulary = {
            token.removeprefix(_HIDING_PREFIX): number for token, number in self._tokenizer.vocabulary().items()
        }
        self.vocabulary = max(vocabulary.values()) + 1
        named = settings.get("eos_token")
        named = choice.end_token or (named.get("content") if isinstance(named, dict) else named)
        self.end = _end_token(vocabulary, named)
        plain, framed = (self._tokenizer.encode("a", framed=framed).tolist() for framed in (False, True))
        self.start: list[int] = framed[: framed.index(plain[0])] if plain else []

    def encode(self, text: str) -> NDArray[Any]:
        if self._byte_pairs and not _long_runs(text) and (ids := self._byte_pairs.encode(text)) is not None:
            return ids
        return self._tokenizer.encode(text)

    def decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids).replace(_HIDING_PREFIX, "")

    @cached_property
    def unknown_token(self) -> str | None:
        if self._is_byte_level:
            return None
        model = json.loads(self._path.read_bytes())["model"]
        if model.get("unk_id") is not None:  # a Unigram model
            return str(model["vocab"][model["unk_id"]][0])
        return str(model["unk_token"]) if model.get("unk_token") else None

    @cached_property
    def memo(self) -> "Memo | None":
        if not self._slow_tokenizer:  # version 1.0 spends its time on the new words, which a memo cannot spare it
            return None
        from corpusmill.prepare.tokens.memo import Memo

        description = json.loads(self._slow_tokenizer.to_str())
        is_normalising = bool(description["normalizer"])
        added = [token for token in description["added_tokens"] if not token["special"]]
        pattern = known_pattern(description)
        if (
            not (pattern and self.token_bytes)
            or description["model"].get("unk_token")
            or any(map(_may_span_words, added))
        ):
            return None

        def encode_unchanged(text: str) -> NDArray[Any] | None:
            return None if is_normalising and not unicodedata.is_normalized("NFC", text) else self.encode(text)

        cuts_lines = pattern not in (LLAMA3_PATTERN, QWEN_PATTERN)  # these join a line feed to the marks before it
        return Memo(encode_unchanged, self.token_bytes, cuts_lines, [*self.start, self.end])

    @cached_property
    def _byte_pairs(self) -> BytePairs | None:
        return BytePairs.of(self._slow_tokenizer) if self._slow_tokenizer else None

    @cached_property
    def token_bytes(self) -> "Texts | None":
        from corpusmill.prepare.tokens.spelling import token_bytes

        return token_bytes(self._tokenizer.vocabulary()) if self._is_byte_level else None


def _may_span_words(added: dict[str, Any]) -> bool:
    return bool(re.search(r"\s", added["content"]) or any(map(added.get, ("lstrip", "rstrip", "single_word"))))


def _hide_special_tokens(description: str) -> str:
    """Renames the special tokens, which Unigram and word models would otherwise match in any text. Ids stay."""
    tokenizer = json.loads(description)
    model, special = tokenizer["model"], [token for token in tokenizer["added_tokens"] if token["special"]]
    hidden = {token["content"]: _HIDING_PREFIX + token["content"] for token in special}
    for token in special:
        token["content"] = hidden[token["content"]]
    if model["type"] == "Unigram":
        model["vocab"] = [(hidden.get(piece, piece), score) for piece, score in model["vocab"]]
    else:
        model["vocab"] = {hidden.get(word, word): number for word, number in model["vocab"].items()}
        model["unk_token"] = hidden.get(model["unk_token"], model["unk_token"])
    return json.dumps(tokenizer)


class _Tiktoken:
    token_bytes = None
    memo = None
    unknown_token = None

    def __init__(self, choice: TokenizerChoice) -> None:
        import tiktoken

        try:
            self._encoding = tiktoken.get_encoding(str(choice.encoding))
        except (OSError, ValueError) as error:
            raise BuildError(f"tokenizer.name: tiktoken could not fetch {choice.encoding}: {error}") from None
        special = {token: self._encoding.encode_single_token(token) for token in self._encoding.special_tokens_set}
        self.vocabulary = self._encoding.n_vocab
        self.start: list[int] = []
        self.end = _end_token(special, choice.end_token)

    def encode(self, text: str) -> NDArray[Any]:
        return np.concatenate([self._encoding.encode_to_numpy(part, disallowed_special=()) for part in _cut_runs(text)])

    def decode(self, ids: list[int]) -> str:
        return self._encoding.decode(ids)


def _long_runs(text: str) -> list[re.Match[str]]:
    return list(_LONG_RUN.finditer(text)) if len(text) > 50_000 else []


def _cut_runs(text: str) -> list[str]:
    inside = (cut for run in _long_runs(text) for cut in range(run.start() + 10_000, run.end(), 10_000))
    cuts = [0, *inside, len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def _end_token(vocabulary: dict[str, int], named: str | None) -> int:
    for token in [named] if named else _USUAL_END_TOKENS:
        if token in vocabulary:
            return vocabulary[token]
    raise BuildError(
        f"The tokenizer has no {f'token {named!r}' if named else 'end-of-text token that is known by its name'}. "
        "Name one of its tokens as `tokenizer.end_token`."
    )
