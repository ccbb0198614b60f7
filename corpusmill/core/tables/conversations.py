"""Instruction data. Unless noted, a table has a row for every record of one set, kept or not."""

import polars as pl

from corpusmill.core.tables.contract import NAME, ROW, TEXT, Column, Table
from corpusmill.core.tables.verdicts import LEDGER

STAGES = ("extract", "filter", "decontaminate", "dedup", "judge", "select")
CRITERIA = ("accuracy", "helpfulness", "safety", "fluency")
RATED = ("accuracy", "helpfulness", "safety", "format")
GRADED = (*RATED, "overall")  # a sheet has the criteria, and the browser gives one grade

# `extra` is a JSON object of a turn's other keys, such as `tool_calls`.
_TURN = pl.Struct({"role": pl.String, "content": pl.String, "extra": pl.String})

# Redacted. A record that could not be read has no turns. `tools` is a JSON list.
CONVERSATIONS = Table("conversations", {"messages": Column(pl.List(_TURN), holds="redacted"), "tools": TEXT})

TRAITS = Table(
    "traits",
    {
        "faults": Column(pl.List(pl.String), holds="name"),  # every check that it fails, on or off
        "turns": Column(pl.Int64, least=0),
        "bytes": Column(pl.Int64, least=0),
        "answer_bytes": Column(pl.Int64, least=0),
        "text_hash": Column(pl.UInt64),
        "prompt_hash": Column(pl.UInt64),  # of all that comes before the last turn
        "instruction_hash": Column(pl.UInt64),  # of the first prompt, whatever its case and white space
        "pair": Column(pl.UInt64, nullable=True),  # shared by the chosen and the rejected answer of one record
        "label": Column(pl.Boolean, nullable=True),  # whether its source calls the last answer good
        "redactions": Column(pl.Int64, least=0),
        "model": Column(pl.String),  # that wrote the answers; empty where that is not known
        "family": Column(pl.String),
        "given_score": Column(pl.Float64, nullable=True),
        **{name: Column(pl.String) for name in ("language", "task", "domain", "difficulty")},
    },
)

# Unit vectors as little-endian int16, scaled so that their products are exact.
EMBEDDINGS = Table("embeddings", {"embedding": Column(pl.Binary)})

CHAT_TOKENS = Table(
    "chat_tokens",
    {
        "input_ids": Column(pl.List(pl.Int32)),
        "trained": Column(pl.List(pl.Boolean)),
        # Further sequences, for earlier answers that the template shows in full only while they are the last.
        "earlier": Column(pl.List(pl.Struct({"input_ids": pl.List(pl.Int32), "trained": pl.List(pl.Boolean)}))),
    },
    invariants={"a mark for each token": pl.col("input_ids").list.len() == pl.col("trained").list.len()},
)

# `fault` is why the chat template cannot show the conversation.
CHAT_COUNTS = Table("chat_counts", {"tokens": Column(pl.Int64, least=0), "fault": Column(pl.String, nullable=True)})

# One row for each reply of a judge. Where `fault` says why it could not be used, there is no score.
JUDGEMENTS = Table(
    "judgements",
    {
        "row": ROW,
        "judge": NAME,
        **{name: Column(pl.Int64, nullable=True, least=1, most=10) for name in CRITERIA},
        "reason": Column(pl.String, nullable=True),
        "fault": Column(pl.String, nullable=True),
    },
    per_document=False,
    invariants={"scores or a fault": pl.col("accuracy").is_null() == pl.col("fault").is_not_null()},
)

# One row for each pair and judge. Each vote is 1 for `row`, -1 for `other`, 0 for a tie, or null if it is unusable.
COMPARISONS = Table(
    "comparisons",
    {
        "row": ROW,
        "other": ROW,  # the same row, for a probe: then it stands for the padded copy
        "judge": NAME,
        "shown_first": Column(pl.Int64, nullable=True, least=-1, most=1),
        "shown_second": Column(pl.Int64, nullable=True, least=-1, most=1),
    },
    per_document=False,
)

# The mean of people's ratings of each conversation that has any.
RATINGS = Table(
    "ratings",
    {"row": ROW, **{name: Column(pl.Float64, nullable=True, least=1, most=5) for name in GRADED}},
    per_document=False,
)

SET_LEDGER = Table(
    "ledger",
    LEDGER.columns
    | {
        "split": Column(pl.String, nullable=True, one_of=("train", "validation"), holds="name"),  # null if dropped
        "score": Column(pl.Float64, nullable=True, least=1, most=10),  # the judges' mean
        "length": NAME,
    },
    invariants=LEDGER.invariants,
)
