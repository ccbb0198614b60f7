"""The report's checklist. It describes what is trained on: the documents of the train and anneal phases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from corpusmill.config.filter import Filter
from corpusmill.config.pages import JUNK
from corpusmill.config.report import Budgets
from corpusmill.config.rules import declared_rules
from corpusmill.review.budgets import audit_checks, retention_checks
from corpusmill.review.committed import Ablation
from corpusmill.review.display import counted, percent
from corpusmill.review.funnel import duplicate_rate
from corpusmill.review.histograms import at_ranks
from corpusmill.review.proxies import describe_setup, judgement, spread
from corpusmill.review.report.census import Description, Hosts

State = Literal["good", "bad", "look", "open"]  # `look` is for the reader to judge, and `open` was not measured


@dataclass(frozen=True)
class Item:
    title: str
    state: State
    figure: str
    advice: str
    anchor: str


def checklist(described: Description, to_read: int, budgets: Budgets) -> list[Item]:
    tokens = described.training_tokens
    reading = "Look for leftover navigation, garbled text and machine translation."
    languages = f"{counted(len(described.languages), 'language')}, by share of the training tokens."
    return [
        Item("Read a sample", "look" if to_read else "open", counted(to_read, "random document"), reading, "documents"),
        _junk_item(described),
        _quality_item(described),
        _topic_item(described),
        Item("Languages", "look", _top_shares(described.languages, tokens), languages, "distributions"),
        _host_item(described.census.hosts, tokens),
        _date_item(described),
        _duplicate_item(described),
        _collision_item(described),
        _privacy_item(described),
        _budget_item(described, budgets),
        *proxy_items(described.ablations),
    ]


def _top_shares(sizes: Sequence[tuple[str, int]], total: int) -> str:
    return " · ".join(f"{name} {percent(size, total)}" for name, size in sizes[:3] if size >= total / 1000)


def _junk_item(described: Description) -> Item:
    scored, junk = described.census.totals.select("scored", "junk").row(0)
    if not scored:
        return Item("Junk", "open", "Not scored", "No model covers the documents that are trained on.", "content")
    keys = [key for key, rule in declared_rules(Filter).items() if rule.column in JUNK]
    dropped, read = described.retention["rules"].get("filter", {}), described.retention["total"]["read"]["documents"]
    lost = sum(dropped[key]["documents"] for key in keys if key in dropped)
    advice = f"Of {counted(scored, 'scored document')} trained on, the model calls {junk:,} junk. It misses some."
    if off := [f"filter.{key}" for key in keys if described.parameters["filter"][key] is None]:
        advice += f" Off: {', '.join(off)}."
    figure = "Not filtered" if len(off) == len(keys) else f"{percent(lost, read)} dropped as junk"
    return Item("Junk", "look", figure, advice, "content")


def _quality_item(described: Description) -> Item:
    qualities = described.census.qualities
    if not (scored := int(qualities["documents"].sum())):
        return Item("Quality", "open", "Not scored", "No model covers the documents that are trained on.", "content")
    [middle] = at_ranks(qualities["quality"], qualities["documents"], scored // 2)
    is_own = any(described.parameters["classifier"].get(key) for key in ("labels", "positive", "model"))
    advice = (
        f"From 0 to 1, by {'your classifier' if is_own else 'the built-in model'}, of {counted(scored, 'document')}."
    )
    return Item("Quality", "look", f"Median {middle / 100:.2f}", advice, "content")


def _topic_item(described: Description) -> Item:
    if not (largest := _top_shares(described.topics[:2], described.training_tokens)):
        return Item("Topics", "open", "Not scored", "The model covers English and Chinese.", "content")
    return Item("Topics", "look", largest, "The largest, by share of the training tokens.", "content")


def _duplicate_item(described: Description) -> Item:
    left = described.dataset["audit"]["duplicates"]
    found = f"The audit finds {counted(left, 'document') if left else 'no document'} with the same text as another."
    if not described.finds_copies:
        return Item("Duplicates", "bad" if left else "open", "Deduplication is off", found, "duplicates")
    advice = "30 to 50% is usual for a crawl, and far less for text that was deduplicated before."
    rate = f"{percent(duplicate_rate(described.retention))} dropped as copies"
    return Item("Duplicates", "look", rate, f"{found} {advice}" if left else advice, "duplicates")


def _privacy_item(described: Description) -> Item:
    replaced = counted(described.census.totals["redactions"].item(), "value")
    if kinds := described.unredacted:
        advice = f"The dataset has their real values. Of other kinds, {replaced} replaced."
        return Item("Privacy", "bad", f"Not redacted: {', '.join(kinds)}", advice, "privacy")
    advice = "Every kind of redaction is on. Names and postal addresses are not found."
    return Item("Privacy", "good", f"{replaced} replaced", advice, "privacy")


def _budget_item(described: Description, budgets: Budgets) -> Item:
    sources, sets = described.parameters["sources"], described.instruction_sets
    checks = [*retention_checks(budgets, described.retention, sources, sets), *audit_checks(budgets, sets)]
    results = [(check.passed, f"{check.key}: {check.found}") for check in checks]
    if budgets.no_contamination and described.benchmarks:
        is_clean = not described.dataset["audit"]["collisions"]
        results.append((is_clean, f"budgets.no_contamination: {'no' if is_clean else 'a'} benchmark item is kept."))
    later = ["`corpusmill diff --check` tests budgets.max_token_change."] * (budgets.max_token_change is not None)
    if broken := [found for passed, found in results if not passed]:
        return Item("Budgets", "bad", f"{len(broken)} of {len(results)} broken", " ".join(broken[:5] + later), "funnel")
    if results:
        advice = " ".join([found for _, found in results[:3]] + later)
        return Item("Budgets", "good", f"{len(results)} of {len(results)} met", advice, "funnel")
    return Item(
        "Budgets", "open", "None to check", " ".join(later) or "Set them under budgets in params.yaml.", "funnel"
    )


def _host_item(hosts: Hosts, total: int) -> Item:
    if not hosts.count:
        return Item("Web domains", "open", "No URLs", "", "distributions")
    name, tokens = hosts.largest[0]
    advice = f"The largest is {name}, with {percent(tokens, total)} of the training tokens."
    return Item("Web domains", "look", counted(hosts.count, "domain"), advice, "distributions")


def _date_item(described: Description) -> Item:
    if not (dated := described.dated_documents):
        return Item("Dates", "open", "No dates", "", "distributions")
    months, kept = described.census.months, described.trained_documents
    first, last = at_ranks(months["month"] // 12, months["documents"], dated // 20, dated - 1 - dated // 20)
    advice = f"The middle 90% of the documents with a date; {percent(dated, kept)} have one."
    return Item("Dates", "look", f"{first} to {last}" if first != last else str(first), advice, "distributions")


def _collision_item(described: Description) -> Item:
    title, sets = "Benchmark collisions", described.benchmarks.values()
    if not sets:
        return Item(
            title, "open", "Not checked", "Declare a set: corpusmill add NAME PATH --kind eval", "contamination"
        )
    found, items = described.dataset["audit"]["collisions"], sum(s["items"] - s["too_short"] for s in sets)
    advice = (
        f"Counted again in the decoded tokens, against {counted(items, 'item')} of {counted(len(sets), 'benchmark')}."
    )
    return Item(
        title, "bad" if found else "good", counted(found, "document") if found else "None", advice, "contamination"
    )


def proxy_items(ablations: Mapping[str, Ablation]) -> Iterator[Item]:
    if not ablations:
        advice = (
            "Add a run under proxies in params.yaml to compare small models trained on cleaned and on uncleaned text."
        )
        yield Item("Proxy model", "open", "Not run", advice, "checklist")
    for name, run in ablations.items():
        title, advice = f"Proxy model {name}", describe_setup(run)
        state: State = "look"
        if "raw" in run:
            difference = run["difference"]["bits_per_byte"]
            found = judgement(difference["mean"], (difference, run["seeds"]))
            state = "good" if found == "better" else "bad" if found == "worse" else "look"
            advice = f"Against {spread(run['raw']['bits_per_byte'])} on uncleaned data: {found}. {advice}"
        figure = spread(run["cleaned"]["bits_per_byte"]) if "cleaned" in run else counted(len(run["metrics"]), "metric")
        yield Item(title, state, figure, advice, "checklist")
