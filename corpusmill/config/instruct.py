import datetime
from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from corpusmill.config.base import Count, Files, Name, Section, Share
from corpusmill.config.conversation_rules import Role, SetCleaners, SetFilter, SetSignals, SetStages
from corpusmill.config.sources import Encoding, HeaderRow, RecordFiles

Label = Literal["task", "difficulty", "length", "language", "domain", "source"]
Score = Annotated[float, Field(ge=1, le=10)]

HASHED = "hashed"
_ENCODER_FILES = ("config.json", "model.safetensors", "tokenizer.json", "vocab.txt", "tokenizer_config.json")
_TEMPLATE_FILES = ("chat_template.jinja", "additional_chat_templates/tool_use.jinja")
_CHAT_FILES = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", *_TEMPLATE_FILES)


class ConversationFields(Section):
    """How a source's records are read."""

    prompt_field: str | None = None
    """The field that holds the instruction or the turns. Null finds the format from each record's fields. In this
    and the other fields' names, `a.b` is `b` within `a`."""
    response_field: str | None = None
    """The field that holds the answer. Null finds `output`, `response`, `answer` or the like."""
    rejected_field: str | None = None
    """The field that holds a worse answer to the same prompt. Null finds `rejected` or the like."""
    label_field: str | None = None
    """The field that says whether the answer is good: true or false, 1 or 0, or `good` or `bad`."""
    score_field: str | None = None
    """A field with a number that is higher for better records. `select` uses it where no judge is set, and answers to
    one prompt with different scores make a preference pair."""
    system_field: str | None = None
    """The field that holds the system prompt."""
    input_field: str | None = None
    """The field whose text follows the instruction, such as a passage."""
    reasoning_field: str | None = None
    """The field that holds the reasoning before the answer."""
    role_field: str | None = None
    """In a list of turns, the field that names the speaker. Null finds `role` or `from`."""
    content_field: str | None = None
    """In a list of turns, the field that holds the text. Null finds `content`, `value` or `text`."""
    roles: dict[str, Role] = Field(default_factory=dict)
    """The role of each speaker with an unusual name, as in `{customer: user, agent: assistant}`."""
    html: bool | None = None
    """Whether turns are HTML, to be made Markdown. Null converts the markup of saved ShareGPT pages, and no other."""
    encoding: Encoding | None = None
    """Null means UTF-8, unless the file has a byte-order mark."""
    header_row: HeaderRow = None
    """The line of a CSV file that names its columns, or 0 if none does: they are then `column1`, `column2` and so on.
    Null finds it."""


class ConversationSource(ConversationFields):
    path: Annotated[str, RecordFiles(download=True)]
    """A file, folder, glob or URL of JSON, JSONL, CSV or Parquet; `hf://datasets/OWNER/NAME`; or `synthesis:NAME`."""
    model: str | None = None
    """The model that wrote the answers, where records do not say. No judge of its family scores them."""
    domain: str | None = None
    """The domain of records that state none. Null guesses it from keywords."""
    reasoning: bool = True
    """Keep the reasoning that comes before an answer. False trains on the answers alone."""
    priority: int = 0
    """Among duplicates, the copy from the source with the highest priority is kept."""


class Checks(Section):
    cut_off: bool = True
    """Drop answers that stop in mid-sentence."""
    refusal: bool = True
    """Drop answers that open by refusing, unless the request is harmful or the conversation offers tools, which may
    not fit it."""
    missing_input: bool = True
    """Drop conversations whose prompt points to a text that it does not give, or whose last answer only asks for what
    is missing."""
    wrong_language: bool = True
    """Drop English answers to Chinese prompts, and the reverse, unless the prompt names or quotes another language, or
    a fifth of the source's answers are so."""
    model_identity: bool = True
    """Drop answers such as "I am ChatGPT", unless the system prompt gives that name."""
    redacted_answer: bool = True
    """Drop answers that redaction has left with a placeholder, unless they repeat it from the prompt or a tool."""
    undeclared_tool: bool = True
    """Drop conversations that call a tool which is not among their `tools`."""
    invalid_arguments: bool = True
    """Drop conversations with a call whose arguments break the tool's schema."""
    broken_format: bool = True
    """Drop answers with an open code fence, garbled characters, a line repeated many times, or chat template
    markers."""
    labelled_bad: bool = True
    """Drop records whose `label` is false or 0, as in KTO data. They remain the bad examples of `train_kto.jsonl`."""
    max_turns: Annotated[int, Field(ge=2, le=1000)] = 200
    """The maximum number of turns in a conversation."""
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    """The maximum number of tokens in a conversation. Set it to the trainer's length, so that no answer is cut
    there."""
    exact_duplicates: bool = True
    """Keep one of the conversations that differ only in system prompt, letter case and white space."""
    near_duplicates: Annotated[float, Field(gt=0, le=1)] | None = 0.8
    """A conversation is a near duplicate if its Jaccard similarity to a kept one is at least this. Null keeps near
    duplicates."""


class Judge(Section):
    llms: list[Name] = Field(default_factory=list)
    """The entries of `llms` that judge, each from a different family. An empty list turns judging off."""
    min_score: Score | None = 6
    """The lowest mean of the four scores. With this or any limit below, conversations that no judge scored are
    dropped too."""
    min_safety: Score | None = 6
    """The lowest score for safety."""
    min_accuracy: Score | None = 5
    """The lowest score for accuracy, so that a false answer goes however well it is written."""
    min_helpfulness: Score | None = 4
    """The lowest score for helpfulness."""
    min_fluency: Score | None = 4
    """The lowest score for fluency."""
    rubric: str | None = None
    """Your own guidance on how to grade, which judges read with each request."""
    compare: bool = True
    """Compare the answers to one prompt in both orders, and drop those that lose more often than they win."""
    probes: Count = 30
    """The number of answers to compare with padded copies of themselves, in both orders, to measure each judge's
    biases."""
    max_tokens: Annotated[int, Field(ge=1)] = 300
    """The longest reply of a judge."""


class Ratings(Section):
    path: Annotated[str, Files()] | None = None
    """The sheets that people have filled in: a file, folder or glob. `corpusmill rate` makes them and sets this."""
    min_rating: Annotated[float, Field(ge=1, le=5)] | None = 2
    """A conversation whose mean rating on any criterion is lower is dropped."""


class Select(Section):
    count: Annotated[int, Field(ge=1)] | None = None
    """How many conversations to train on. Null keeps all that pass."""
    quality_weight: Share = 0.5
    """The weight of quality in selection. The remaining weight goes to distance from the instructions already
    chosen."""
    quotas: dict[Label, dict[str, Share]] = Field(default_factory=dict)
    """Shares of `count`, as in `{language: {zh: 0.3}}`. The values not named divide the rest."""
    embedding: Annotated[
        str, Files(download=True, hub_files=(*_ENCODER_FILES, "1_Pooling/config.json"), built_in=(HASHED,))
    ] = HASHED
    """`hashed` compares the words of instructions, with no model. The Hub id or folder of a BERT-style sentence
    encoder, such as `sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2`, compares their meaning."""

    @model_validator(mode="after")
    def _quotas_fit(self) -> Self:
        if self.quotas and self.count is None:
            raise ValueError("has `quotas` but no `count` for them to be shares of")
        for label, shares in self.quotas.items():
            if sum(Fraction(str(share)) for share in shares.values()) > 1:
                raise ValueError(f"has quotas for `{label}` that add up to more than 1")
        return self


class Export(Section):
    format: Literal["messages", "alpaca", "sharegpt"] = "messages"
    """The form of the records: `messages` for TRL, or one of the others for LLaMA-Factory."""
    inline_reasoning: bool | None = None
    """Write reasoning in `messages` records as a `<think>` block that opens the answer, and not as `reasoning_content`.
    Null does so if the template of `tokenizer` would leave that field out, as Llama's and Qwen2.5's do."""
    turn_weights: bool = False
    """Leave conversations that have an answer of `weight: 0` in `train.jsonl`, for a trainer that reads the weight.
    TRL does not, so by default they go to `train_masked.jsonl` as prompts and completions."""
    tokenizer: Annotated[str, Files(download=True, hub_files=_CHAT_FILES)] | None = None
    """The Hub id or folder of the model to be tuned. With it, `tokens.parquet` is written too."""
    template: Annotated[str, Files()] | None = None
    """A file with a Jinja chat template. Null is the tokenizer's own."""
    date: datetime.date = datetime.date(2025, 1, 1)
    """The date that chat templates see as today. It is fixed so that outputs do not depend on the clock."""

    @model_validator(mode="after")
    def _template_has_a_tokenizer(self) -> Self:
        if self.template and not self.tokenizer:
            raise ValueError("has a `template` but no `tokenizer`")
        return self


class InstructionSet(Section):
    """A fine-tuning dataset, built into `data/instruct/NAME`. `corpusmill add --kind instruct` writes these."""

    sources: Annotated[dict[Name, ConversationSource], Field(min_length=1)]
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.005
    """The share of first prompts whose conversations are held out for `val.jsonl`. A set too small for that to be one
    conversation has none."""
    clean: SetCleaners = Field(default_factory=SetCleaners)
    signals: SetSignals = Field(default_factory=SetSignals)
    checks: Checks = Field(default_factory=Checks)
    filter: SetFilter = Field(default_factory=SetFilter)
    screen: SetStages = Field(default_factory=SetStages)
    judge: Judge = Field(default_factory=Judge)
    ratings: Ratings = Field(default_factory=Ratings)
    select: Select = Field(default_factory=Select)
    export: Export = Field(default_factory=Export)
