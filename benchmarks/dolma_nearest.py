"""dolma's nearest recipe to FineWeb's: language, Gopher, C4 and PII taggers, exact deduplication, mixing and tokens.

It has no near deduplication, so it does less than we do.
"""

import gzip
import json
from pathlib import Path

from huggingface_hub import hf_hub_download

from benchmarks.harness import peer_python, run

_TAGGERS = ("cld2_en_doc_v2", "gopher_v2", "c4_v2", "pii_regex_with_counts_fast_v2")
_LIMITS = {
    "cld2_en_doc_v2__en": "< 0.65",
    "gopher_v2__word_count": "< 50",
    "gopher_v2__fraction_of_words_with_alpha_character": "< 0.8",
    "gopher_v2__fraction_of_duplicate_lines": "> 0.3",
    "gopher_v2__fraction_of_characters_in_duplicate_5grams": "> 0.15",
    "c4_v2__has_curly_brace": "> 0.5",
    "pii_regex_with_counts_fast_v2__doc_count": "> 5",
}


def dolma(folder: Path, source: Path) -> tuple[float, int]:
    """Its CPU seconds, and the documents that it kept."""
    (folder / "nltk/tokenizers/punkt/PY3").mkdir(parents=True)  # or importing dolma downloads data that it will not use
    (folder / "documents").mkdir()
    with (source / "web.jsonl").open() as lines, gzip.open(folder / "documents/web.jsonl.gz", "wt") as documents:
        documents.writelines(json.dumps(json.loads(line) | {"source": "web"}) + "\n" for line in lines)

    documents = [f"{folder}/documents/*.gz"]
    excluded = [f"$.attributes[?(@.x__{key} && @.x__{key}[0][2] {limit})]" for key, limit in _LIMITS.items()]
    stream = {
        "name": "web",
        "documents": documents,
        "attributes": ["x", "copies"],
        "output": {"path": f"{folder}/mixed", "max_size_in_bytes": 2**30},
        "filter": {"exclude": [*excluded, "$.attributes[?(@.copy && @.copy[0][2] >= 1.0)]"]},
    }
    bloom = {"file": f"{folder}/bloom", "read_only": False, "estimated_doc_count": 10**5}
    tokenizer = hf_hub_download("openai-community/gpt2", "tokenizer.json")
    steps = {
        "tag": {"documents": documents, "experiment": "x", "taggers": _TAGGERS},
        "dedupe": {
            "documents": documents,
            "dedupe": {"name": "copies", "documents": {"attribute_name": "copy", "key": "$.text"}},
            "bloom_filter": bloom | {"desired_false_positive_rate": 1e-6},
        },
        "mix": {"streams": [stream]},
        "tokens": {
            "documents": [f"{folder}/mixed/*.gz"],
            "destination": f"{folder}/tokens",
            "tokenizer": {"name_or_path": tokenizer, "eos_token_id": 50256, "pad_token_id": 50256},
        },
    }
    seconds = 0.0
    for step, settings in steps.items():
        (folder / f"{step}.json").write_text(json.dumps(settings | {"processes": 1}))
        command = (peer_python("dolma").with_name("dolma"), "-c", folder / f"{step}.json", step)
        seconds += run(*command, variables={"NLTK_DATA": str(folder / "nltk")}).cpu_seconds
    return seconds, sum(gzip.decompress(path.read_bytes()).count(b"\n") for path in folder.glob("mixed/*.gz"))
