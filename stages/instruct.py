"""One instruction set: import, check, decontaminate, deduplicate, judge, select, export and audit.

All work on text is mapped over shards and stored, so a change to a limit or a quota repeats none of it.
"""

from typing import TYPE_CHECKING, Any

import polars as pl

from corpusmill.config.dedup import Dedup, MinHash
from corpusmill.config.instruct import ConversationFields, Export
from corpusmill.contamination.decisions import as_drops
from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import StoredIndex, gather_hits, store_found_items, store_index
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_bytes, write_json
from corpusmill.core.metadata import AuditMetadata, MeasureMetadata
from corpusmill.core.shards import HashedFile, Shard, Shards
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables import conversations as tables
from corpusmill.core.tables.contamination import HITS, SHARD_HITS
from corpusmill.core.tables.duplicates import HASHES, SIGNATURES
from corpusmill.core.tables.records import CATALOG, RECORDS
from corpusmill.core.tables.verdicts import KEPT, VERDICTS, add_verdicts
from corpusmill.dedup.candidates import Corpus
from corpusmill.dedup.duplicates import find_duplicates
from corpusmill.instruct.agreement import assess_judges, assess_ratings
from corpusmill.instruct.audit import audit
from corpusmill.instruct.checks import failures
from corpusmill.instruct.decisions import judged_out, make_ledger, not_selected, with_scores
from corpusmill.instruct.diversity import embed
from corpusmill.instruct.export import Exporter, count_tokens
from corpusmill.instruct.labels import length_class
from corpusmill.instruct.matching import ranking_of, scan_conversations, sign_conversations
from corpusmill.instruct.preferences import find_preferences
from corpusmill.instruct.preparing import prepare
from corpusmill.instruct.ratings import read_ratings
from corpusmill.instruct.reading import check_source, read_conversations
from corpusmill.instruct.rules import broken_rules, measure_set, policy_of, screen_set
from corpusmill.instruct.validation import choose_split
from corpusmill.llm.replies import Replies
from corpusmill.pipeline.manifest import Manifest
from corpusmill.pipeline.stage import Stage
from corpusmill.plugins import plugins_of
from corpusmill.prepare.language.identify import LanguageModel
from corpusmill.prepare.tokens.codecs import TokenizerChoice
from corpusmill.review import instruct_report as report
from corpusmill.review.display import show
from corpusmill.scoring.signals.shard import Measurer
from corpusmill.sources.catalog import CATALOG_INPUT, make_catalog
from corpusmill.sources.pieces import packs

if TYPE_CHECKING:
    from corpusmill.instruct.templates import ChatChoice


def run(stage: Stage) -> None:
    steps = Steps(stage)
    settings, key, roles = steps.settings, steps.key, steps.settings.signals.roles
    catalog, conversations, traits = read = steps.read()
    stored = {table.table: table for table in read}
    measurer = Measurer.of(settings.signals, stage.files, f"{key}.signals")
    stored["signals"] = measure_set(stage, stored, roles, steps.languages, measurer)
    tokens, counts = steps.tokenize(conversations)
    embeddings, (index, hits, items) = steps.embed(conversations), steps.find_benchmarks(conversations)
    documents = catalog.read("id", "source", "error").hstack(traits.read()).hstack(counts.read())
    documents = documents.with_columns(length=length_class(pl.col("tokens"))).with_row_index("row")
    sheets = stage.files(settings.ratings.path) if settings.ratings.path else []
    ratings, out_of_date = read_ratings(sheets, documents, f"{key}.ratings.path")

    broken = broken_rules(stored, policy_of(settings, measurer.file_limits))
    failed = pl.concat([failures(documents, settings), broken], how="diagonal_relaxed")
    leaked = as_drops(hits if stage.config.decontaminate.action else hits[:0])
    verdicts = VERDICTS.empty().clear(documents.height)
    verdicts = add_verdicts(verdicts, "extract", documents.select("row", reason="error").drop_nulls())
    verdicts = add_verdicts(verdicts, "filter", failed)
    plugins = plugins_of(f"{key}.screen", settings.screen, stage.files)
    verdicts, screened = screen_set(stage, stored, verdicts, roles, plugins)
    verdicts = add_verdicts(verdicts, "decontaminate", leaked)
    verdicts = add_verdicts(verdicts, "dedup", steps.find_copies(catalog, conversations, verdicts))
    judgements, comparisons, usage = steps.ask_judges(documents.hstack(verdicts), conversations)
    documents = with_scores(documents, judgements, ratings)
    verdicts = add_verdicts(verdicts, "judge", judged_out(documents.hstack(verdicts), comparisons, settings))
    documents = documents.with_columns(choose_split(documents.hstack(verdicts), settings.validation))
    left_out = not_selected(documents.hstack(verdicts), embeddings, settings.select, f"{key}.select")
    documents = documents.hstack(add_verdicts(verdicts, "select", left_out))

    found: report.SetResults = {
        **report.summarise(documents, embeddings),
        **assess_judges(judgements, comparisons, documents["answer_bytes"]),  # type: ignore[typeddict-item]  # `audit` comes later
        "ratings": assess_ratings(ratings, out_of_date, judgements) if sheets else {},
        "usage": usage,
    }
    if not found["total"]["kept"]["documents"]:
        show(*report.blocks(steps.name, found))
        raise BuildError(f"{key}: no conversation is kept, for the reasons above.")
    narrow = (
        stage.write(tables.SET_LEDGER, make_ledger(documents, broken, settings)),
        stage.write(tables.JUDGEMENTS, judgements),
        stage.write(tables.COMPARISONS, comparisons),
        stage.write(tables.RATINGS, ratings),
        stage.write(HITS, hits),
    )
    with stage.scratch() as folder:
        exporter = Exporter(documents, conversations, steps.export_settings(), folder)
        pairs, labels = find_preferences(documents, failed, screened, leaked)
        for split, prefix in (("train", "train"), ("validation", "val")):
            exporter.targets(documents.select("row", "stage", "split").filter(KEPT, split=split)["row"], tokens, prefix)
            exporter.pairs(pairs.filter(split=split), prefix)
            exporter.labels(labels.filter(split=split), prefix)
        files = exporter.finish(steps.name)
        found["audit"] = steps.audit(files, index)
        metadata = MeasureMetadata(file_limits=measurer.file_limits)
        stage.publish(*stored.values(), counts, embeddings, items, *narrow, files=files, metadata=metadata)
    show(*report.blocks(steps.name, found), report.files_written(exporter.records))
    if exporter.has_reasoning and not settings.export.tokenizer and settings.export.inline_reasoning is None:
        show(report.reasoning_warning(f"{key}.export"))
    digest = Manifest.read(stage.workspace.manifest(stage.name)).digest
    whole: report.SetReport = {
        **found,
        "files": dict(exporter.records),
        "manifest": digest,
        "plan": stage.plan.as_json(),
    }
    reports = stage.workspace.reports / "instruct"
    write_json(reports / f"{steps.name}.json", whole)
    write_bytes(reports / f"{steps.name}.md", report.markdown(steps.name, whole).encode())


class Steps:
    """The steps that read text. Each is mapped over shards and cached."""

    def __init__(self, stage: Stage) -> None:
        [(self.name, self.settings)] = stage.config.instruct.items()
        self.stage, self.config, self.key = stage, stage.config, f"instruct.{self.name}"
        self.languages = LanguageModel.of(self.config.langid, stage.files)

    def read(self) -> tuple[Shards, Shards, Shards]:
        """CATALOG, CONVERSATIONS and TRAITS. The records as read are not redacted, so they stay in the store."""
        stage, catalogs, shards, owners = self.stage, [], list[Shard](), []
        for name, source in sorted(self.settings.sources.items()):
            files = stage.files(source.path)
            fields = ConversationFields(**source.model_dump(include=set(ConversationFields.model_fields)))
            print(f"{name}: {check_source(f'{self.key}.sources.{name}', files, fields)}")
            [records] = stage.map(read_conversations, packs(files), into=[RECORDS], fields=fields)
            catalogs.append(make_catalog(name, records.read(*CATALOG_INPUT)))
            shards += records.only("text")
            owners += [source.model_copy(update={"path": "", "priority": 0})] * len(records)
        cleaners = plugins_of(f"{self.key}.clean", self.settings.clean, stage.files)
        into, redaction = [tables.CONVERSATIONS, tables.TRAITS], self.config.redact
        made = stage.map(
            prepare, shards, owners, into=into, redaction=redaction, languages=self.languages, cleaners=cleaners
        )
        return stage.write(CATALOG.under(redaction), pl.concat(catalogs)), made[0], made[1]

    def tokenize(self, conversations: Shards) -> tuple[Shards | None, Shards]:
        """CHAT_TOKENS where there is a chat model, and CHAT_COUNTS by that or else by the workspace's tokenizer."""
        stage, wanted, into = self.stage, self.settings.export, [tables.CHAT_TOKENS, tables.CHAT_COUNTS]
        if not wanted.tokenizer:
            tokenizer = TokenizerChoice.of(self.config.tokenizer, stage.files(self.config.tokenizer.name))
            return None, stage.map(count_tokens, conversations, into=into[1:], tokenizer=tokenizer)[0]
        from corpusmill.instruct.templates import tokenize_chats

        tokens, counts = stage.map(tokenize_chats, conversations, into=into, choice=self._chat(wanted.tokenizer))
        return tokens, counts

    def export_settings(self) -> Export:
        """Where the model is known, its template decides how reasoning is written."""
        wanted = self.settings.export
        if wanted.inline_reasoning is not None or not wanted.tokenizer:
            return wanted
        from corpusmill.instruct.templates import load_format

        is_shown = load_format(self._chat(wanted.tokenizer)).shows_reasoning
        return wanted.model_copy(update={"inline_reasoning": not is_shown})

    def _chat(self, tokenizer: str) -> "ChatChoice":
        from corpusmill.instruct.templates import ChatChoice

        wanted = self.settings.export
        template = tuple(self.stage.files(wanted.template)) if wanted.template else ()
        return ChatChoice(f"{self.key}.export", tuple(self.stage.files(tokenizer)), template, wanted.date)

    def embed(self, conversations: Shards) -> Shards:
        key, encoder = f"{self.key}.select.embedding", tuple(self.stage.files(self.settings.select.embedding))
        return self.stage.map(embed, conversations, into=[tables.EMBEDDINGS], key=key, encoder=encoder)[0]

    def find_benchmarks(self, conversations: Shards) -> tuple[StoredIndex, pl.DataFrame, Shards]:
        sets = benchmarks_of(self.config.evals, self.stage.files)
        index = store_index(self.stage, sets, self.config.overlap, self.config.redact)
        [found] = self.stage.map(scan_conversations, conversations if sets else [], into=[SHARD_HITS], index=index)
        hits = gather_hits(found, conversations)
        return index, hits, store_found_items(self.stage, sets, index, hits)

    def find_copies(self, catalog: Shards, conversations: Shards, verdicts: pl.DataFrame) -> pl.DataFrame:
        stage, checks, minhash = self.stage, self.settings.checks, MinHash()
        wanted = Dedup(url=False, exact=checks.exact_duplicates, threshold=checks.near_duplicates)
        hashes, signatures = stage.map(sign_conversations, conversations, into=[HASHES, SIGNATURES], settings=minhash)
        corpus, earlier = Corpus(catalog, hashes, signatures, minhash), stage.write(VERDICTS, verdicts)
        return find_duplicates(stage, corpus, earlier, ranking_of(self.settings.sources), wanted).read()

    def ask_judges(
        self, documents: pl.DataFrame, conversations: Shards
    ) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, Any]]:
        workspace, config, settings = self.stage.workspace, self.config, self.settings.judge
        replies = Replies(workspace.paid_replies, workspace.replies(self.stage.name))
        found, clients = (tables.JUDGEMENTS.empty(), tables.COMPARISONS.empty()), []
        if settings.llms:
            from corpusmill.instruct.judging import judge
            from corpusmill.llm.client import Client

            clients = [Client(name, config.llms[name], replies, config.redact) for name in sorted(settings.llms)]
            found = judge(documents.filter(KEPT), conversations, clients, settings, f"{self.key}.judge")
        replies.track()
        return *found, {client.name: client.usage for client in clients}

    def audit(self, files: list[HashedFile], index: StoredIndex) -> AuditMetadata:
        # The other formats leave out what may be all that tells two conversations apart, such as a call's id.
        no_copies = self.settings.checks.exact_duplicates and self.settings.export.format == "messages"
        no_items = bool(self.config.decontaminate.action)
        with Shuffle.of(self.stage) as shuffle:
            return audit(shuffle, [file.path for file in files], index, no_items, no_copies)
