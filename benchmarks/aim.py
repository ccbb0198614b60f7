"""How well `likeness` finds the pages on the subject of some exam questions, and its speed beside the page models'."""

import io
import tarfile

import polars as pl

from benchmarks.harness import DATA, cpu_seconds
from corpusmill.core.engine import use_one_thread_per_process
from corpusmill.scoring.agreement import auc
from corpusmill.scoring.likeness import linear_of, score_likeness, train_likeness
from corpusmill.scoring.pages.model import score_pages

# Subjects of MMLU and CMMLU, each with the topic that it should find.
SUBJECTS = {
    "en": {
        "clinical_knowledge": "Health",
        "world_religions": "Religion",
        "professional_law": "Crime & Law",
        "high_school_physics": "Science & Technology",
        "us_foreign_policy": "Politics",
    },
    "zh": {
        "clinical_knowledge": "Health",
        "world_religions": "Religion",
        "professional_law": "Crime & Law",
        "economics": "Finance & Business",
        "chinese_history": "History",
    },
}


def questions(language: str, subject: str) -> pl.DataFrame:
    with tarfile.open(DATA / "evals" / ("mmlu-test.tar.gz" if language == "en" else "cmmlu-test.tar.gz")) as archive:
        [member] = [one for one in archive if one.name.rpartition("/")[2].startswith(subject)]
        items = pl.read_csv(io.BytesIO(archive.extractfile(member).read()), infer_schema=False)
    return items.head(300).select(text=pl.concat_str(items.columns[-6:-1], separator="\n", ignore_nulls=True))


if __name__ == "__main__":
    use_one_thread_per_process()
    for language, name in {"en": "dclm-pool", "zh": "hplt-zh"}.items():
        labelled = pl.read_ndjson(DATA / f"webtext/{name}.jsonl.gz")
        nothing = pl.lit(None, pl.String)
        pages = labelled.select("text", language=pl.lit(language), url=nothing, whole_page=nothing)
        scores = score_pages(pages)
        topics = labelled.get_column("topic", default=scores["topic"])  # the Chinese pages have no labels
        for subject, topic in SUBJECTS[language].items():
            linear = linear_of(train_likeness([questions(language, subject)], language))
            own = topics.eq_missing(topic).to_numpy()
            found = (score_likeness(pages["text"], linear).to_numpy(), scores["quality"].fill_null(0).to_numpy())
            print(
                f"{language}, {subject}: AUC", ", by quality ".join(f"{auc(one[own], one[~own]):.2f}" for one in found)
            )
        megabytes = pages["text"].str.len_bytes().sum() / 1e6
        ours = cpu_seconds(lambda pages=pages, linear=linear: score_likeness(pages["text"], linear))
        built_in = cpu_seconds(lambda pages=pages: score_pages(pages))
        print(f"{language}: {megabytes / ours:.0f} MB/s, {built_in / ours:.1f} times as fast as the page models")
