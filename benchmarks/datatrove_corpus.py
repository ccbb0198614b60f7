"""The text that datatrove keeps: FineWeb's recipe for English and FineWeb-2's for Chinese.

It runs in the peers' environment.
The steps are those of datatrove's examples/fineweb.py and of huggingface/fineweb-2, with that repository's limits for
cmn_Hani. The URL filter is left out, and lid.176 stands in for GlotLID, since both need a download.
Usage: datatrove_corpus.py INPUT_FOLDER WORK_FOLDER LANGUAGE_MODEL. It writes WORK_FOLDER/kept/{en,zh}.
"""

import sys

import fasttext
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline import dedup, filters, formatters
from datatrove.pipeline.dedup.minhash import MinhashConfig
from datatrove.pipeline.extractors import Trafilatura
from datatrove.pipeline.readers import JsonlReader, WarcReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.hashing import HashConfig
from datatrove.utils.lid import FT176LID

CHINESE = "cmn_Hani"


def run(name, *pipeline, tasks=1):
    LocalPipelineExecutor(list(pipeline), tasks, workers=1, logging_dir=f"{work}/logs/{name}").run()


def deduplicate(name, folder, language):
    """Returns the steps that read the folder without its duplicates."""
    config = MinhashConfig(hash_config=HashConfig(hash_fc="sha1", precision=64), num_buckets=14, hashes_per_bucket=8)
    signatures, buckets, remove = (f"{work}/{name}/{part}" for part in ("signatures", "buckets", "remove"))
    run(f"{name}-sign", JsonlReader(folder), dedup.MinhashDedupSignature(signatures, config, language))
    run(f"{name}-match", dedup.MinhashDedupBuckets(signatures, buckets, config=config), tasks=config.num_buckets)
    run(f"{name}-cluster", dedup.MinhashDedupCluster(buckets, remove, config=config))
    return JsonlReader(folder), dedup.MinhashDedupFilter(remove)


if __name__ == "__main__":
    source, work, language_model = sys.argv[1:]
    FT176LID.model = fasttext.load_model(language_model)  # in place of the property that would download it
    pages = WarcReader(source, glob_pattern="*.warc.gz"), Trafilatura(favour_precision=True, timeout=60)
    run("pages", *pages, JsonlWriter(f"{work}/text/pages"))
    run("text", JsonlReader(source, glob_pattern="*.jsonl.gz"), JsonlWriter(f"{work}/text/given"))

    run(
        "en-filter",
        JsonlReader(f"{work}/text"),
        filters.LanguageFilter(["en"], exclusion_writer=JsonlWriter(f"{work}/not-english")),
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
        JsonlWriter(f"{work}/en/filtered"),
    )
    run(
        "en", *deduplicate("en", f"{work}/en/filtered", "en"), formatters.PIIFormatter(), JsonlWriter(f"{work}/kept/en")
    )

    chinese = filters.LanguageFilter(["zh"], language_threshold=0.692)
    run("zh-language", JsonlReader(f"{work}/not-english"), chinese, JsonlWriter(f"{work}/zh/all"))
    run(
        "zh",
        *deduplicate("zh", f"{work}/zh/all", CHINESE),
        filters.GopherRepetitionFilter(
            language=CHINESE,
            dup_para_frac=0,
            dup_line_char_frac=0,
            dup_para_char_frac=0,
            dup_line_frac=0.287,
            top_n_grams=((2, 0.256), (3, 0.201), (4, 0.171)),
            dup_n_grams=((5, 0.198), (6, 0.182), (7, 0.167), (8, 0.154), (9, 0.14), (10, 0.127)),
        ),
        filters.FineWebQualityFilter(
            language=CHINESE, short_line_thr=999, char_duplicates_ratio=0.1, line_punct_thr=0.106, new_line_ratio=0.178
        ),
        filters.GopherQualityFilter(
            language=CHINESE,
            min_avg_word_length=1,
            max_avg_word_length=5,
            max_non_alpha_words_ratio=0.735,
            stop_words=list("的年在月是和日了於·為有被人中为他與後也而由"),
            min_stop_words=2,
        ),
        formatters.FTFYFormatter(),
        formatters.PIIFormatter(),
        formatters.SymbolLinesFormatter(symbols_to_remove=["|"], replace_char="\n"),
        JsonlWriter(f"{work}/kept/zh"),
    )
