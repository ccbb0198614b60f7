"""The names by which `llms`, `synthesis`, `instruct`, `classifier` and `sources` refer to each other."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from corpusmill.core.errors import suggest

if TYPE_CHECKING:
    from corpusmill.config.model import Config

# The kinds of `synthesis` that each section can read.
_READS = {
    "sources": ("prompt", "rephrase", "textbook", "maths"),
    "instruct": ("prompt", "answer", "self_instruct", "maths"),
    "classifier.labels": ("label",),
}


def synthesis_of(path: str) -> str | None:
    """The entry of `synthesis` that a source's path stands for, if it names no file."""
    return path.removeprefix("synthesis:") if path.startswith("synthesis:") else None


def generation_faults(config: "Config") -> Iterator[str]:
    llms = [(f"synthesis.{name}.llm", job.llm) for name, job in config.synthesis.items()]
    paths = [(f"sources.{name}.path", source.path, "sources") for name, source in config.sources.items()]
    for name, dataset in config.instruct.items():
        llms += [(f"instruct.{name}.judge.llms", llm) for llm in dataset.judge.llms]
        paths += [(f"instruct.{name}.sources.{own}.path", one.path, "instruct") for own, one in dataset.sources.items()]
    classifier = config.classifier
    for key, listed in {
        "classifier.labels": classifier.labels,
        "classifier.positive": classifier.positive,
        "classifier.negative": classifier.negative,
        "perplexity.text": config.perplexity.text,
    }.items():
        paths += [(key, path, key) for path in listed]
    for key, llm in llms:
        if llm not in config.llms:
            yield f"{key}: `llms` has no entry '{llm}'. {suggest(llm, config.llms)}"
    for key, path, reader in paths:
        if (job := synthesis_of(path)) is None:
            continue
        if job not in config.synthesis:
            yield f"{key}: `synthesis` has no entry '{job}'. {suggest(job, config.synthesis)}"
        elif (kind := config.synthesis[job].kind) not in _READS.get(reader, ()):
            yield f"{key}: '{job}' is of the kind {kind}, which {reader} cannot read."
    if all(source.reference or synthesis_of(source.path) for source in config.sources.values()):
        for name, entry in config.synthesis.items():
            if entry.reads_documents:
                yield f"synthesis.{name}: it reads kept documents, and there is no source that is not generated."
