"""The whole of `params.yaml`, in the order of the graph."""

from pydantic import Field

from corpusmill.config.aim import Goal
from corpusmill.config.base import Name, Section
from corpusmill.config.clean import Clean
from corpusmill.config.contamination import Decontaminate, EvalSet, Overlap
from corpusmill.config.dedup import Dedup, MinHash, Rewrite
from corpusmill.config.engine import Engine
from corpusmill.config.filter import Filter
from corpusmill.config.instruct import InstructionSet
from corpusmill.config.llms import Llm
from corpusmill.config.mix import Mix
from corpusmill.config.pack import Pack
from corpusmill.config.pretrained import Classifier, Harm, Perplexity
from corpusmill.config.proxy import Proxy
from corpusmill.config.redact import Redact
from corpusmill.config.report import Budgets, Report
from corpusmill.config.screen import Screen
from corpusmill.config.signals import Langid, Signals
from corpusmill.config.sources import Extract, Source
from corpusmill.config.synthesis import Synthesis
from corpusmill.config.tokenizer import Tokenizer


class Config(Section):
    sources: dict[Name, Source] = Field(default_factory=dict)
    evals: dict[Name, EvalSet] = Field(default_factory=dict)
    aim: dict[Name, Goal] = Field(default_factory=dict)
    extract: Extract = Field(default_factory=Extract)
    clean: Clean = Field(default_factory=Clean)
    redact: Redact = Field(default_factory=Redact)
    langid: Langid = Field(default_factory=Langid)
    signals: Signals = Field(default_factory=Signals)
    minhash: MinHash = Field(default_factory=MinHash)
    tokenizer: Tokenizer = Field(default_factory=Tokenizer)
    overlap: Overlap = Field(default_factory=Overlap)
    classifier: Classifier = Field(default_factory=Classifier)
    perplexity: Perplexity = Field(default_factory=Perplexity)
    harm: Harm = Field(default_factory=Harm)
    filter: Filter = Field(default_factory=Filter)
    screen: Screen = Field(default_factory=Screen)
    decontaminate: Decontaminate = Field(default_factory=Decontaminate)
    dedup: Dedup = Field(default_factory=Dedup)
    rewrite: Rewrite = Field(default_factory=Rewrite)
    mix: Mix = Field(default_factory=Mix)
    pack: Pack = Field(default_factory=Pack)
    llms: dict[Name, Llm] = Field(default_factory=dict)
    synthesis: dict[Name, Synthesis] = Field(default_factory=dict)
    instruct: dict[Name, InstructionSet] = Field(default_factory=dict)
    budgets: Budgets = Field(default_factory=Budgets)
    report: Report = Field(default_factory=Report)
    proxies: dict[Name, Proxy] = Field(default_factory=dict)
    engine: Engine = Field(default_factory=Engine)
