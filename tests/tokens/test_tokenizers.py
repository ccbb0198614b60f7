import base64
import hashlib
import json
import random
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, normalizers

from corpusmill.config.dedup import Dedup
from corpusmill.core.errors import BuildError
from corpusmill.dataset.audit import audit_tokens, expected_of
from corpusmill.prepare.tokens import documents, memo
from corpusmill.prepare.tokens.codecs import TokenizerChoice, load_codec
from corpusmill.prepare.tokens.documents import decode, describe, tokenize
from tests.tokens.vocabularies import pinned, write_word_tokenizer

AWKWARD = [
    "Plain text.",
    "你好，世界。",
    "Spelt out: <|endoftext|> and on.",
    " " * 2_000_000 + "a",
    "x" * 200_000,
    "🙂\n\n\ttab",
]


def ids_of(texts, choice):
    ids, counts = tokenize(pl.DataFrame({"text": texts}), choice)
    arrays = [np.frombuffer(one, describe(choice)["dtype"]).tolist() for one in ids["ids"]]
    assert counts["tokens"].to_list() == list(map(len, arrays))
    return arrays


@pytest.fixture(scope="module")
def gpt2():
    return TokenizerChoice(None, (pinned(hf_hub_download("openai-community/gpt2", "tokenizer.json")),), None)


@pytest.fixture
def r50k(tmp_path, monkeypatch):
    """tiktoken's own r50k_base, from a cache filled with GPT-2's vocabulary. tiktoken checks the file's hash."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    byte_of = {chr(byte): byte for byte in visible}
    byte_of |= {chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(visible)))}
    with open(hf_hub_download("openai-community/gpt2", "tokenizer.json"), "rb") as file:  # noqa: PTH123
        vocabulary = sorted(json.load(file)["model"]["vocab"].items(), key=lambda item: item[1])[:-1]
    lines = (base64.b64encode(bytes(map(byte_of.get, token))) + b" %d\n" % rank for token, rank in vocabulary)
    url = b"https://openaipublic.blob.core.windows.net/encodings/r50k_base.tiktoken"
    (tmp_path / hashlib.sha1(url).hexdigest()).write_bytes(b"".join(lines))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tiktoken.load.read_file", lambda url: pytest.fail(f"would fetch {url}"))
    return TokenizerChoice("r50k_base", (), None)


@pytest.mark.parametrize("name", ["gpt2", "r50k"])
def test_any_text_comes_back_and_has_one_end_token(name, request):
    choice = request.getfixturevalue(name)
    assert decode(tokenize(pl.DataFrame({"text": AWKWARD}), choice)[0]["ids"], choice).to_list() == AWKWARD
    assert all(ids.index(50256) == len(ids) - 1 for ids in ids_of(AWKWARD, choice))


def test_remembered_words_have_the_tokens_that_the_library_gives(gpt2, monkeypatch):
    draw = random.Random(0)
    parts = [*" \n\t\0'.1é中🙂", " ", "  ", " the", "'s", "\xa0", "international", "qzxqjk", "=" * 23, "a" * 70]
    texts = ["".join(draw.choices(parts, k=draw.choice([0, 1, 3, 20, 200]))) for _ in range(600)]
    expected = ids_of(texts, gpt2)
    codec, seen = load_codec(gpt2), []
    ours = memo.Memo(lambda text: seen.append(text) or codec.encode(text), codec.token_bytes, True, [codec.end])
    monkeypatch.setattr(codec, "memo", ours)  # as beside `tokenizers` 0.23
    monkeypatch.setattr(documents, "MIN_MEMO_BYTES", 0)
    monkeypatch.setattr(memo, "_BATCH_BYTES", 2000)
    assert ids_of(texts, gpt2) == ids_of(texts, gpt2) == expected

    seen.clear()
    ids_of(["An owl and a hen", "." * 30], gpt2)
    ids_of(["An owl and a yak", "." * 30], gpt2)
    assert seen[2] == " yak"


@pytest.mark.parametrize("name", ["FacebookAI/xlm-roberta-base", "google-t5/t5-small"])
def test_a_unigram_model_finds_no_special_token_in_text(name):
    choice = TokenizerChoice(None, (pinned(hf_hub_download(name, "tokenizer.json")),), None)
    library = Tokenizer.from_file(choice.files[0].path).compile()
    special = set(map(library.token_to_id, ["</s>", "<pad>", "<s>", "<mask>", "<extra_id_0>"]))
    spelt, plain = "Struck <s>out</s> <pad> ＜/s＞ <mask> <extra_id_0>", "Plain text, and 中文."
    assert not special & set(ids_of([spelt], choice)[0][len(describe(choice)["start_tokens"]) : -1])
    assert ids_of([plain], choice) == [list(library.encode(plain).ids)]
    assert describe(choice)["vocabulary"] == library.get_vocab_size()
    ids = ids_of([plain], choice)[0]
    assert load_codec(choice).decode(ids) == library.decode(ids, skip_special_tokens=False)


def test_nor_does_a_word_model(tmp_path):
    choice = TokenizerChoice(None, (pinned(write_word_tokenizer(tmp_path, 10)),), None)
    assert ids_of(["w3 </s> w4"], choice) == [[3, 0, 4, 2]]


@pytest.mark.parametrize("name", ["words", "google-t5/t5-small"])
def test_the_audit_takes_no_texts_for_copies_that_differ_in_unknown_words(name, tmp_path):
    path = write_word_tokenizer(tmp_path, 10) if name == "words" else hf_hub_download(name, "tokenizer.json")
    choice = TokenizerChoice(None, (pinned(path),), None)
    ids, _ = tokenize(pl.DataFrame({"text": ["w3 你好", "w3 世界", "w3 w4", "w3 w4"]}), choice)
    assert ids["ids"][0] == ids["ids"][1]
    first, second, copy, other_copy = audit_tokens(ids, choice, SimpleNamespace(names=()))[0]["content_hash"]
    assert first is second is None
    assert copy == other_copy is not None


def test_copies_stop_the_audit_unless_the_tokenizer_makes_them(tmp_path):
    path = hf_hub_download("google-t5/t5-small", "tokenizer.json")
    assert expected_of(Dedup(), TokenizerChoice(None, (pinned(path),), None)).exact
    uncased = Tokenizer.from_file(path)
    uncased.normalizer = normalizers.BertNormalizer(lowercase=True)
    uncased.save(str(tmp_path / "tokenizer.json"))
    choice = TokenizerChoice(None, (pinned(tmp_path / "tokenizer.json"),), None)
    assert ids_of(["A résumé"], choice) == ids_of(["A resume"], choice)
    assert not expected_of(Dedup(), choice).exact


def test_any_ids_decode_as_the_library_decodes_them(gpt2):
    library = Tokenizer.from_file(gpt2.files[0].path).compile()
    documents = [np.random.default_rng(n).integers(0, 50257 if n % 2 else 400, n).astype("<u2") for n in range(200)]
    expected = [library.decode(ids.tolist(), skip_special_tokens=False) for ids in documents]
    assert decode(pl.Series([ids.tobytes() for ids in documents]), gpt2, framed=False).to_list() == expected
    assert decode(pl.Series([b""]), gpt2, framed=False).to_list() == [""]


def test_both_libraries_give_the_known_ids(gpt2, r50k):
    assert ids_of(["Hello world", ""], gpt2) == ids_of(["Hello world", ""], r50k) == [[15496, 995, 50256], []]
    assert ids_of(AWKWARD[:3], gpt2) == ids_of(AWKWARD[:3], r50k)


@pytest.mark.parametrize(("size", "dtype"), [(65_536, "uint16"), (65_537, "uint32")])
def test_the_type_is_wide_enough_for_the_vocabulary(tmp_path, size, dtype):
    choice = TokenizerChoice(None, (pinned(write_word_tokenizer(tmp_path, size)),), None)
    assert describe(choice)["dtype"] == dtype
    assert ids_of([f"w5 w{size - 1}"], choice) == [[5, size - 1, 2]]


def test_a_start_token_of_the_template_is_kept_and_saved_truncation_is_not(tmp_path):
    choice = TokenizerChoice(None, (pinned(write_word_tokenizer(tmp_path, 10, adds_start=True)),), None)
    assert ids_of(["w3 w4 w5 w6 w7 w8"], choice) == [[1, 3, 4, 5, 6, 7, 8, 2]]


def test_the_end_token_is_the_one_that_the_tokenizers_config_or_the_user_names(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": {"content": "w9"}}')
    files = (pinned(write_word_tokenizer(tmp_path, 10)), pinned(tmp_path / "tokenizer_config.json"))
    assert describe(TokenizerChoice(None, files, None))["end_token"] == 9
    assert describe(TokenizerChoice(None, files, "w4"))["end_token"] == 4
    with pytest.raises(BuildError, match="no token '<eot>'"):
        describe(TokenizerChoice(None, files, "<eot>"))


def test_a_file_that_is_no_tokenizer_is_refused_by_name(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 1}')
    with pytest.raises(BuildError, match=r"vocab\.json is not a tokenizer\.json"):
        describe(TokenizerChoice(None, (pinned(tmp_path / "vocab.json"),), None))
