"""Scores by models that were trained elsewhere: fastText classifiers, and KenLM's n-gram models."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import polars as pl

from corpusmill.config.pretrained import FastText, KenLM, WordModel
from corpusmill.core.errors import BuildError, require, suggest
from corpusmill.core.shards import HashedFile
from corpusmill.core.text.columns import FileLookup, replace_found
from corpusmill.core.text.fasttext_file import load_classifier
from corpusmill.core.text.fasttext_model import Classifier

# The replacements that CCNet made in its training text.
_CCNET_MARKS = (
    str.maketrans("，。、∶：？！（）；–～━〈〉【】％►´’", ",.,::?!();-~-<>[]%-''")
    | dict.fromkeys(map(ord, "„”“«»」「《》"), '"')
    | str.maketrans({"—": " - ", "．": ". ", "…": "..."})
)


def _one_file(key: str, files: Sequence[HashedFile]) -> HashedFile:
    if len(files) != 1:
        raise BuildError(f"{key} matches {len(files)} files. Name the model's own file.")
    return files[0]


def _word_model(settings: WordModel) -> WordModel:
    return WordModel(split=settings.split, lowercase=settings.lowercase)


def _as_words(texts: pl.Series, settings: WordModel) -> pl.Series:
    if settings.lowercase:
        texts = texts.str.to_lowercase()
    if settings.split == "characters":
        texts = texts.str.replace_all(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff01-\uff65]", " $0 ")
    if settings.split == "jieba":
        import rjieba

        return pl.Series([" ".join(rjieba.cut(text)) for text in texts], dtype=pl.String)
    return texts


@dataclass(frozen=True)
class PretrainedClassifier:
    key: str
    file: HashedFile
    label: str | None
    words: WordModel

    @classmethod
    def of(cls, key: str, settings: FastText, files: FileLookup) -> Self:
        return cls(key, _one_file(f"{key}.model", files(str(settings.model))), settings.label, _word_model(settings))

    def __call__(self, texts: pl.Series) -> pl.Series:
        """The label's probability; null for a blank text, to which fastText would give a confident one."""
        model, label = _load_fasttext(self)
        # fastText would stop reading at the word that stands for the end of a line.
        lines = replace_found(_as_words(texts, self.words), "</s>", " ")
        scores = pl.Series(model.probability(lines, label), dtype=pl.Float64).clip(upper_bound=1)
        return scores.set(~lines.str.contains(r"\S"), None)


@cache
def _load_fasttext(scorer: PretrainedClassifier) -> tuple[Classifier, int]:
    model = load_classifier(f"{scorer.key}.model", scorer.file)
    labels = {label.removeprefix("__label__"): number for number, label in enumerate(model.labels)}
    name = (scorer.label or "").removeprefix("__label__")
    if name not in labels:
        fault = f"{scorer.file.name} has no label '{name}'" if name else "name the label whose probability is the score"
        raise BuildError(f"{scorer.key}.label: {fault}. {suggest(name, labels)}")
    return model, labels[name]


@dataclass(frozen=True)
class PretrainedKenLM:
    key: str
    file: HashedFile
    pieces: HashedFile | None
    words: WordModel

    @classmethod
    def of(cls, key: str, settings: KenLM, files: FileLookup) -> Self:
        require(key, "kenlm", "kenlm", *(["sentencepiece"] if settings.sentencepiece else []))
        pieces = _one_file(f"{key}.sentencepiece", files(settings.sentencepiece)) if settings.sentencepiece else None
        return cls(key, _one_file(f"{key}.model", files(settings.model)), pieces, _word_model(settings))

    def __call__(self, texts: pl.Series) -> pl.Series:
        model, sentences_of = _load_kenlm(self)
        perplexities = []
        for text in _as_words(texts, self.words):
            sentences = list(filter(None, sentences_of(text)))
            count = sum(sentence.count(" ") + 2 for sentence in sentences)
            perplexities.append(round(10 ** (-sum(map(model.score, sentences)) / count), 4) if count else None)
        return pl.Series(perplexities, dtype=pl.Float64)


@cache
def _load_kenlm(scorer: PretrainedKenLM) -> tuple[Any, Callable[[str], list[str]]]:
    """The model, and a function that splits a text into sentences with one space between words."""
    import kenlm

    options = kenlm.Config()
    options.show_progress, options.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    try:
        model = kenlm.Model(str(scorer.file.path), options)
    except OSError as error:
        raise BuildError(f"{scorer.key}.model: KenLM cannot load {scorer.file.name}: {error!s:.400}") from None
    if scorer.pieces:
        import sentencepiece

        try:
            pieces = sentencepiece.SentencePieceProcessor(str(scorer.pieces.path))
        except (OSError, RuntimeError):
            raise BuildError(
                f"{scorer.key}.sentencepiece: {scorer.pieces.name} is not a SentencePiece model."
            ) from None
        return model, lambda text: [" ".join(pieces.encode(as_ccnet(text), out_type=str))]
    if "<number>" in model:  # one that `train` exported
        from corpusmill.scoring.sentences import sentences_of

        return model, sentences_of
    # KenLM would stop reading at a null character.
    return model, lambda text: [" ".join(line.split()) for line in text.replace("\0", " ").split("\n")]


def as_ccnet(text: str) -> str:
    """No capitals, accents or control characters, so one line; every digit 0; plain punctuation."""
    letters = "".join(c for c in unicodedata.normalize("NFD", text.strip().lower()) if unicodedata.category(c) != "Mn")
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "", re.sub(r"\d", "0", letters).translate(_CCNET_MARKS))
