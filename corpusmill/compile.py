"""`python -m corpusmill.compile` compiles the kernels of a usual build on all cores, by running each step once."""

import gc
import os
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import orjson
import polars as pl

import corpusmill
from corpusmill.core.engine import LocalEngine

_SENTENCES = [f"On day {day} the river rose again, and the miller moved his sacks to the loft." for day in range(30)]
_TEXT = " ".join(_SENTENCES)
_MENU = ["Home", "News", "Shop", "About us", "Contact", "Log in", "Search", "Archive", "Privacy", "Help"] * 3
_WHOLE_PAGE = "\n".join([*_MENU, _TEXT, _TEXT, "Call 202-555-0143", *_MENU])


def _documents(*texts: str) -> pl.DataFrame:
    return pl.DataFrame({"text": texts})


def _clean() -> None:
    corpusmill.clean(_documents(_WHOLE_PAGE, f"{_TEXT}\nEnd"), profile="web", lines={"min_words": 3})


def _measure() -> None:
    before = pl.lit(f"{_TEXT}\nEnd")
    corpusmill.measure(_documents(_TEXT).with_columns(text_before_line_rules=before))


def _decode() -> None:
    from corpusmill.core.text.buffers import to_texts
    from corpusmill.prepare.tokens.spelling import spell_out

    for dtype in map(np.dtype, ("<u2", "<u4")):
        spell_out(pl.Series([bytes(4)]), dtype, (0, 1), to_texts(pl.Series(["a"])))


def _decontaminate() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "items.jsonl")).write_bytes(orjson.dumps({"question": _SENTENCES[0], "answer": "Yes"}))
        corpusmill.decontaminate(_documents(_TEXT), path)


def _score() -> None:
    from corpusmill.scoring.pages.model import score_pages

    score_pages(pl.DataFrame({"text": [_TEXT], "language": "en", "url": "a", "whole_page": _WHOLE_PAGE}))


def _deduplicate() -> None:
    corpusmill.deduplicate(_documents(_TEXT, _TEXT, f"{_TEXT} End."))


def _extract() -> None:
    paragraphs = "".join(f"<p>{sentence}</p>" for sentence in _SENTENCES)
    corpusmill.extract_html(f"<title>The mill</title><article><h2>The mill</h2>{paragraphs}</article>")


# A build compiles what its running stage lacks, so the steps after the first stage come first.
STEPS = _measure, _clean, _extract, _deduplicate, _decontaminate, _score, _decode


if __name__ == "__main__":
    gc.set_threshold(50_000)  # the compiler makes millions of objects
    with closing(LocalEngine(min(os.cpu_count() or 1, len(STEPS)))) as engine:
        engine.run("compile", STEPS)
