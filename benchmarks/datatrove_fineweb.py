"""datatrove's FineWeb recipe in one process, from WARC or JSONL to tokens. It runs in the peers' environment.

The steps and their order are those of datatrove's examples/fineweb.py, less the URL filter, which needs a download.
Usage: datatrove_fineweb.py warc|jsonl INPUT_FOLDER WORK_FOLDER LANGUAGE_MODEL
"""

import sys

import fasttext
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import dedup, filters
from datatrove.pipeline.dedup.minhash import MinhashConfig
from datatrove.pipeline.extractors import Trafilatura
from datatrove.pipeline.formatters import PIIFormatter
from datatrove.pipeline.readers import JsonlReader, WarcReader
from datatrove.pipeline.tokens import DocumentTokenizer
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.hashing import HashConfig
from datatrove.utils.lid import FT176LID

if __name__ == "__main__":
    kind, source, work, language_model = sys.argv[1:]
    FT176LID.model = fasttext.load_model(language_model)  # in place of the property that would download it
    minhash = MinhashConfig(hash_config=HashConfig(hash_fc="sha1", precision=64), num_buckets=14, hashes_per_bucket=8)
    reading = [WarcReader(source), Trafilatura(favour_precision=True)] if kind == "warc" else [JsonlReader(source)]
    filtering = [
        filters.LanguageFilter(["en"]),
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
    ]
    finishing = [
        dedup.MinhashDedupFilter(f"{work}/remove"),
        PIIFormatter(),
        DocumentTokenizer(f"{work}/tokens", "openai-community/gpt2", eos_token="<|endoftext|>", seed=0),
    ]
    steps = [
        ([*reading, *filtering, JsonlWriter(f"{work}/filtered")], 1),
        ([JsonlReader(f"{work}/filtered"), dedup.MinhashDedupSignature(f"{work}/signatures", config=minhash)], 1),
        ([dedup.MinhashDedupBuckets(f"{work}/signatures", f"{work}/buckets", config=minhash)], minhash.num_buckets),
        ([dedup.MinhashDedupCluster(f"{work}/buckets", f"{work}/remove", config=minhash)], 1),
        ([JsonlReader(f"{work}/filtered"), *finishing], 1),
    ]
    for number, (pipeline, tasks) in enumerate(steps):
        LocalPipelineExecutor(pipeline, tasks, workers=1, logging_dir=f"{work}/logs/{number}").run()
