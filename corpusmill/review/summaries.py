"""The tables and warnings about a build that the terminal, the reports and `diff` all show."""

from collections.abc import Iterator, Mapping
from typing import NotRequired, cast

from corpusmill.core.metadata import Balance, Funnel, Parameters, Phase, Retention, Sums
from corpusmill.core.tables.tokens import PHASES
from corpusmill.core.tables.verdicts import deciding_stages
from corpusmill.review.display import Cell, Grid, percent, to_metric_markdown
from corpusmill.review.funnel import UNITS, Unit, heaviest_rule, stages_to_show

_LOW_RETENTION = 0.1
_MOSTLY_UNUSED = 0.5  # epochs
_SHARE_TOLERANCE = 0.001  # of a phase's tokens
_TINY_MISS, _TINY_TOLERANCE = 1000, 0.02  # a miss of under so many tokens, one page or so, is allowed a larger share
_USED_UP = 0.95  # of the epochs that are allowed


class RuleCounts(Sums):
    """What a rule dropped. Rules with thresholds also have their FailureCounts."""

    fail: NotRequired[int]
    only: NotRequired[int]


def retention_markdown(retention: Retention) -> str:
    languages = _balances("language", retention["languages"])
    grids = [stage_grid(retention), source_grid(retention), languages, rule_grid(retention)]
    return "# Retention\n\n" + "\n".join(map(to_metric_markdown, grids))


def stage_grid(retention: Retention) -> Grid:
    read = retention["total"]["read"]
    rows: list[list[Cell]] = [["read", "", *_units(read), percent(read["documents"], read["documents"])]]
    for stage in stages_to_show(retention):
        dropped, left = retention["stages"][stage]["dropped"], retention["stages"][stage]["left"]
        rows.append([stage, dropped["documents"], *_units(left), percent(left["documents"], read["documents"])])
    caption = "What is left after each stage. Bytes and tokens are those of the cleaned text."
    return Grid("By stage", caption, ["Stage", "Dropped", "Documents", "Bytes", "Tokens", "Left"], rows)


def source_grid(retention: Retention) -> Grid:
    return _balances("source", retention["sources"])


def rule_grid(retention: Retention) -> Grid:
    rows: list[list[Cell]] = [
        [stage, rule, *_units(counts), counts.get("fail", ""), counts.get("only", "")]
        for (stage, rule), counts in rule_counts(retention).items()
    ]
    caption = "A dropped document counts under the first rule that it failed, but may fail others too."
    header = ["Stage", "Rule", "Dropped", "Bytes", "Tokens", "Fail it", "Fail only it"]
    return Grid("By rule", caption, header, rows, labels=2)


def rule_counts(retention: Retention) -> dict[tuple[str, str], RuleCounts]:
    """By stage and rule. Within a stage, the rule that dropped most comes first."""
    found = {
        (stage, rule): cast(RuleCounts, sums)
        for stage, rules in retention["rules"].items()
        for rule, sums in rules.items()
    }
    for rule, failing in retention["failures"].items():
        dropped = found.get(("filter", rule), RuleCounts(documents=0, bytes=0, tokens=0))
        found["filter", rule] = {**dropped, **failing}
    stages = deciding_stages(retention["rules"])
    order = sorted(found, key=lambda key: (stages.index(key[0]), -found[key]["documents"], key[1]))
    return {key: found[key] for key in order}


def mixture_grid(phases: Mapping[str, Phase]) -> Grid:
    score = next((phase["ranked_by"] for phase in phases.values() if "ranked_by" in phase), None)
    rows: list[list[Cell]] = []
    for phase in (phase for phase in PHASES if phase in phases):
        parts = dict(phases[phase]["domains"])
        for column, shares in sorted(phases[phase].get("columns", {}).items()) if phase != "val" else ():
            parts |= {f"{column}: {value}": part for value, part in shares.items()}
        for name, part in parts.items():
            plan = [f"{part['planned_share']:.1%}", f"{part['epochs']:.2f}"] if "epochs" in part else ["", ""]
            if chosen := part.get("selection"):
                plan += [f"{chosen['used']:.0%}", f"{chosen['mean_score_of_all']:.2f} to {chosen['mean_score']:.2f}"]
            elif score:
                plan += ["", ""]
            if part["documents"] or phase != "val":
                rows.append([phase, name, part["documents"], part["tokens"], f"{part['share']:.1%}", *plan])
    header = ["Phase", "Domain", "Documents", "Tokens", "Share", "Planned", "Epochs"]
    caption = "What the token files hold."
    if score:
        header += ["Used", f"Mean {score}"]
        within = "language" if score == "likeness" else "language and topic"
        caption += (
            f" The best documents by {score} came first, within each {within}. Used is the share of a "
            "domain's tokens that were taken. The mean goes from that of the whole domain to that of the phase."
        )
    return Grid("Dataset", caption, header, rows, labels=2)


def _balances(kind: str, balances: Mapping[str, Balance]) -> Grid:
    rows: list[list[Cell]] = [
        [
            name,
            balance["read"]["documents"],
            *_units(balance["kept"]),
            percent(balance["retention"]),
            bytes_per_token(balance["kept"]),
        ]
        for name, balance in sorted(balances.items(), key=lambda item: (-item[1]["kept"]["tokens"], item[0]))
    ]
    header = [kind.title(), "Read", "Kept", "Bytes kept", "Tokens kept", "Retention", "Bytes a token"]
    return Grid(f"By {kind}", f"The records read and the documents kept of each {kind}.", header, rows)


def bytes_per_token(sums: Sums) -> str:
    return f"{sums['bytes'] / sums['tokens']:.2f}" if sums["tokens"] else ""


def _units(sums: Sums) -> list[int]:
    return [sums[unit] for unit in UNITS]


def retention_alerts(retention: Funnel, parameters: Parameters) -> Iterator[str]:
    for name, source in parameters["sources"].items():
        balance = retention["sources"].get(name)
        if source["reference"]:
            continue
        if balance is None:
            yield f"Source {name} has no records."
        elif (share := min(balance["retention"], _share(balance, "bytes"))) <= _LOW_RETENTION:
            rule, dropped = heaviest_rule(balance["rules"], "documents" if share == balance["retention"] else "bytes")
            yield (
                f"Source {name} loses nearly everything: it keeps {balance['kept']['documents']:,} of "
                f"{balance['read']['documents']:,} records and {percent(_share(balance, 'bytes'))} of its text. "
                f"{rule} dropped the most ({dropped:,})."
            )


def mixture_alerts(phases: Mapping[str, Phase], mix: Parameters) -> Iterator[str]:
    yield from _unused_domains(phases, mix)
    for phase in (phase for phase in ("train", "anneal") if phase in phases):
        own = phases[phase]
        columns = {"domain": own["domains"], "language": own.get("languages", {}), **own.get("columns", {})}
        for column, shares in columns.items():
            for name, size in shares.items():
                miss = size["planned_share"] - size["share"]
                if miss > _TINY_TOLERANCE or (miss > _SHARE_TOLERANCE and miss * own["tokens"] > _TINY_MISS):
                    yield (
                        f"{column.capitalize()} {name} has {percent(size['share'])} of the {phase} tokens, and not the "
                        f"planned {percent(size['planned_share'])}: documents are used whole, and some are too long to "
                        "fit. Set split_bytes on their sources."
                    )


def _unused_domains(phases: Mapping[str, Phase], mix: Parameters) -> Iterator[str]:
    """Warn of domains that are mostly unused, unless the settings in `mix` ask for that."""
    training = [phases[phase]["domains"] for phase in ("train", "anneal") if phase in phases]
    epochs = {name: sum(part[name]["epochs"] for part in training if name in part) for name in sorted(training[0])}
    spent = {name: used / (mix["max_epochs"].get(name) or 1) for name, used in epochs.items()}
    scarce = max(spent, key=spent.__getitem__)
    cause = f"{scarce} runs short at its share. To use more, lower that share or raise mix.max_epochs.{scarce}"
    if spent[scarce] < _USED_UP and (parts := list(_parts_of_domains(phases, mix))):
        scarce, cause = "", f"there is too little of {' or of '.join(parts)}. To use more, ask for less of it"
    keys = "mix.weights"
    if left_out := [f"mix.languages.{name}" for name, weight in mix["languages"].items() if weight == 0]:
        if all(own["epochs"] >= _USED_UP for own in phases["train"].get("languages", {}).values() if own["tokens"]):
            return
        keys, cause = f"{keys} and {left_out[0]}", f"{left_out[0]} is 0, or because {cause}"
    for name, used in epochs.items():
        if not used and mix["weights"].get(name) != 0:
            yield f"Domain {name} has kept documents but no share of the training tokens. See {keys}."
        elif 0 < used < _MOSTLY_UNUSED and name != scarce and not (mix["tokens"] or mix["max_epochs"].get(name)):
            yield f"Only {percent(used)} of domain {name} is trained on, because {cause}."


def _parts_of_domains(phases: Mapping[str, Phase], mix: Parameters) -> Iterator[str]:
    """What can run out while every domain still has tokens."""
    if "languages" in phases["train"]:
        yield "a language with a raised share"
    yield from (f"a {column} with a raised share" for column in phases["train"].get("columns", {}))
    if "anneal" in phases and mix["anneal"]["at_least"]:
        yield "the text that meets mix.anneal.at_least"


def _share(balance: Balance, unit: Unit) -> float:
    return balance["kept"][unit] / (balance["read"][unit] or 1)
