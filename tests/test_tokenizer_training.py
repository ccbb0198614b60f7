import json

import polars as pl
import pytest
import tiktoken
from xxhash import xxh3_128_hexdigest

from corpusmill.core.errors import BuildError
from corpusmill.core.shards import HashedFile
from corpusmill.prepare.tokens.byte_pairs import BYTE_OF, LLAMA3_PATTERN
from corpusmill.prepare.tokens.codecs import TokenizerChoice, load_codec
from corpusmill.prepare.tokens.documents import decode, describe, tokenize
from corpusmill.prepare.tokens.training import draw_sample, sample_texts, train_tokenizer
from tests import prose

CHINESE = "潮水漫过了滩涂，又退了下去。"
TEXTS = [*prose.documents(20, 1), *[CHINESE] * 200, " " * 100_000 + "a"]


def test_a_trained_tokenizer_keeps_any_text_and_does_not_depend_on_the_order_of_its_sample(tmp_path):
    (path := tmp_path / "tokenizer.json").write_text(json.dumps(trained := train_tokenizer(TEXTS, 512)))
    assert train_tokenizer(TEXTS[::-1], 512) == trained
    choice = TokenizerChoice(None, (HashedFile(path.name, 0, "", path),), None)
    texts = pl.DataFrame({"text": [CHINESE, " नमस्ते 🙂\n\n\t<|endoftext|> 12345 e\u0301 "]})
    ids, counts = tokenize(texts, choice)
    assert decode(ids["ids"], choice).equals(texts["text"])
    assert counts["tokens"][0] < len(CHINESE)
    assert describe(choice)["vocabulary"] == 512

    ranks = {bytes(map(BYTE_OF.get, token)): rank for token, rank in trained["model"]["vocab"].items()}
    by_rank = tiktoken.Encoding("", pat_str=LLAMA3_PATTERN, mergeable_ranks=ranks, special_tokens={})
    for text in [CHINESE, *prose.documents(5, 2)]:
        assert load_codec(choice).encode(text).tolist() == by_rank.encode(text)


def test_a_sample_too_small_for_the_vocabulary_is_refused():
    with pytest.raises(BuildError, match=r"only enough text for 2\d\d tokens, and not 512"):
        train_tokenizer([CHINESE] * 2, 512)


def test_the_sample_has_its_size_lifts_a_small_language_and_cuts_a_book():
    languages = ["en"] * 19_000 + ["zh"] * 1000 + ["de"]
    ids = [xxh3_128_hexdigest(str(number).encode())[:20] for number in range(len(languages))]
    documents = pl.DataFrame({"id": ids, "source": "web", "language": languages, "bytes": 100})
    drawn = draw_sample(documents.lazy(), 500_000)
    assert len(drawn) == pytest.approx(5000, rel=0.05)
    share = (documents.filter(pl.col("id").is_in(drawn.implode()))["language"] == "zh").mean()
    assert share == pytest.approx(1 / (1 + 19**0.7), abs=0.015)
    assert draw_sample(documents.reverse().lazy(), 500_000).equals(drawn)
    assert len(draw_sample(documents.lazy(), 10**9)) == len(documents)
    book = sample_texts(pl.LazyFrame({"id": ["a"], "text": [CHINESE * 50_000]}), pl.Series(["a"]))
    assert book["text"].str.len_bytes()[0] == 99_999
