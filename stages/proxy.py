"""One run of `proxies`: samples of the text -> tiny models -> an ablation's scores, or DoReMi's weights as a preset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from corpusmill import fingerprint
from corpusmill.build.files import write_bytes, write_json
from corpusmill.build.pinning import pin_source
from corpusmill.build.shards import Pinned, Shards
from corpusmill.build.stage import Stage
from corpusmill.config.extract import Extract
from corpusmill.config.proxy import Proxy
from corpusmill.config.sources import Layout, domains_of
from corpusmill.contamination.scan import StoredIndex, gather_hits, scan
from corpusmill.errors import BuildError
from corpusmill.proxy.held_out import choose_held_out
from corpusmill.proxy.results import ablation_metrics, describe, doremi_metrics, mix_preset, plot_csv
from corpusmill.proxy.sampling import Draw, choose_passages, cutting_tasks, make_rows, scoring_rows
from corpusmill.scoring.extras import require
from corpusmill.sources.faults import describe_faults
from corpusmill.sources.kinds import kind_of
from corpusmill.sources.pieces import cut_pieces
from corpusmill.sources.reading import gather, read_piece, split_file
from corpusmill.sources.record import Reading
from corpusmill.tables.cleaned import TEXTS
from corpusmill.tables.contamination import ITEMS, PATTERNS, SHARD_HITS
from corpusmill.tables.contract import Table
from corpusmill.tables.ledger import LEDGER
from corpusmill.tables.proxy import CURVES, HELD_OUT_SCORES
from corpusmill.tables.records import CATALOG, RECORDS, SPANS
from corpusmill.tables.rewrites import REWRITTEN
from corpusmill.tables.tokens import ORDER
from corpusmill.tables.verdicts import KEPT
