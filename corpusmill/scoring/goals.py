"""Reads the examples that the dataset is aimed at, as an evaluation set is read, and keeps the two apart."""

import polars as pl
from xxhash import xxh3_64_intdigest

from corpusmill.config.pages import LANGUAGES
from corpusmill.config.redact import Redact
from corpusmill.contamination.items import Benchmark, read_items
from corpusmill.contamination.scan import StoredIndex, scan
from corpusmill.core.errors import BuildError
from corpusmill.core.tables.scores import EXAMPLES
from corpusmill.prepare.cleaning.shard import Cleaner, clean_texts
from corpusmill.prepare.language.identify import LanguageModel, identify

LEAST_EXAMPLES = 20  # in one language
_NAMED = 3  # examples in a message


def read_goal(
    goal: Benchmark, evals: StoredIndex, cleaner: Cleaner, privacy: Redact, languages: LanguageModel
) -> pl.DataFrame:
    """The distinct EXAMPLES, in the languages that have enough. An example is all the text of its item."""
    items, _ = read_items(goal)
    joined = ["\n".join([*item.passages, *item.questions, *item.choices, *item.others]) for item in items]
    texts = clean_texts(pl.Series("text", joined), "prose", cleaner, privacy)[0]["text"]
    if evals.names:
        texts = _apart_from_evals(goal.name, texts, [item.name for item in items], evals)
    examples = pl.DataFrame({"text": texts, "language": identify(texts, languages)["language"]}).unique("text")
    counts = examples["language"].value_counts().sort("count", "language", descending=[True, False])
    usable = counts.filter(pl.col("language").is_in(LANGUAGES), pl.col("count") >= LEAST_EXAMPLES)
    if usable.is_empty():
        found = ", ".join(f"{count:,} in {language}" for language, count in counts.head(_NAMED).iter_rows())
        raise BuildError(
            f"aim.{goal.name}: it needs at least {LEAST_EXAMPLES} distinct examples in English or in Chinese, and has "
            f"{found or 'none'}. A few hundred work best."
        )
    examples = examples.join(usable, on="language", how="semi")
    hashes = pl.Series("hash", [xxh3_64_intdigest(text.encode()) for text in examples["text"]], pl.UInt64)
    if left_out := len(items) - len(examples):
        print(
            f"aim.{goal.name}: {left_out:,} of {len(items):,} examples are left out. They are copies, quote what an "
            f"evaluation set quotes, or are not in {' or '.join(sorted(usable['language']))}."
        )
    return pl.concat([EXAMPLES.empty(), examples.with_columns(hashes).sort("hash")], how="diagonal")


def _apart_from_evals(goal: str, texts: pl.Series, names: list[str], evals: StoredIndex) -> pl.Series:
    """Refuses an example that holds an item, and leaves out those that only share a passage with one."""
    hits = scan(texts.to_frame(), evals)
    if (own := hits.filter("own").unique("document", keep="first", maintain_order=True)).height:
        pairs = own.select("document", "benchmark", "item").head(_NAMED).iter_rows()
        listed = "; ".join(f"{names[place]} holds {item} of evals.{benchmark}" for place, benchmark, item in pairs)
        raise BuildError(
            f"aim.{goal}: {own.height:,} of its {len(texts):,} examples are in an evaluation set, whose scores would "
            f"mean nothing ({listed}). Remove them, or aim at other examples, such as the set's training split."
        )
    return texts.filter(~pl.int_range(len(texts), eager=True).is_in(hits["document"].cast(pl.Int64).implode()))
