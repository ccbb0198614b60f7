import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from corpusmill.config.base import Files, Name, Section
from corpusmill.config.contamination import EvalSet
from corpusmill.config.sources import RecordFiles
from corpusmill.core.errors import BuildError, suggest

# `small` is the fields' defaults.
SIZES: dict[str, dict[str, float]] = {
    "medium": {"tokens": 30_000_000, "layers": 4, "width": 128, "length": 256, "rows": 32, "learning_rate": 0.01},
    "large": {"tokens": 300_000_000, "layers": 8, "width": 384, "length": 512, "rows": 128, "learning_rate": 0.005},
    "xlarge": {"tokens": 10**9, "layers": 12, "width": 640, "length": 1024, "rows": 64, "learning_rate": 0.003},
}


class Training(Section):
    """A model and how it is trained."""

    tokens: Annotated[int, Field(ge=1000, le=1_000_000_000)] = 4_000_000
    """How many of its own tokens each model is trained on. One is nearly three bytes of English or Chinese."""
    layers: Annotated[int, Field(ge=1, le=48)] = 2
    """The number of transformer layers."""
    width: Annotated[int, Field(ge=32, le=2048, multiple_of=32)] = 64
    """The model's width, a multiple of 32."""
    length: Annotated[int, Field(ge=16, le=4096)] = 128
    """The number of tokens in a row."""
    rows: Annotated[int, Field(ge=1, le=4096)] = 16
    """The number of rows in a batch."""
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 0.015
    """The peak learning rate. Wider models need less."""

    @property
    def steps(self) -> int:
        return self.tokens // (self.rows * self.length)


class Proxy(Training):
    """A run of small models that tests the data. The built-in ones need the `torch` extra."""

    method: Literal["ablation", "doremi", "search", "command"] = "ablation"
    """`ablation` scores models of the cleaned and of the raw text. `doremi` learns the domains' weights. `search`
    tries many mixtures and proposes the best for the tasks. `command` runs your own trainer, and is the default where
    `command` is given."""
    size: Literal["small", "medium", "large", "xlarge"] = "small"
    """Sets the keys from `tokens` to `learning_rate` that you leave out. The models have 0.6, 1.8, 17 and 64 million
    parameters; the last two need a GPU."""
    held_out: Annotated[str | dict[Name, str], RecordFiles(download=True)] | None = None
    """Text to score the models on: a file, folder, glob or URL, in any source format, or a map of names to several.
    Documents that overlap it are left out of the models' training."""
    evals: list[Name] | None = None
    """The evaluation sets whose right answers the models are scored on. Null is each one that has answers."""
    answers: dict[Name, str] = Field(default_factory=dict)
    """For an evaluation set, the field with the right answer or its label, where its name does not tell."""
    held_out_bytes: Annotated[int, Field(ge=10_000, le=20_000_000)] = 250_000
    """The most to use of each held-out text, and of each evaluation set's questions and answers."""
    raw: bool = True
    """Whether an ablation trains on the raw text too. Comparing two experiments does not need it."""
    seeds: Annotated[int, Field(ge=1, le=100)] = 3
    """How many times to repeat the run, each time with different initial weights and a different sample of the text.
    Only a `command` may have just one."""
    by: Literal["domain", "topic", "format"] = "domain"
    """What a search gives weights to."""
    mixtures: Annotated[int, Field(ge=5, le=2000)] | None = None
    """How many mixtures a search tries, with one model for each. Null is three for each weight, and six more."""
    step_size: Annotated[float, Field(gt=0, le=100)] = 1.0
    """How far DoReMi moves the weights at each step (η)."""
    smoothing: Annotated[float, Field(gt=0, le=1)] = 0.001
    """The share that DoReMi spreads evenly over the domains at each step (ε)."""
    gpu: bool = True
    """Train on a GPU where there is one. Only a CPU gives identical results on every run."""
    command: str | None = None
    """Your trainer, run in the workspace without a shell, once for each seed. It reads the folder `{dataset}` and
    writes a JSON object of numbers to the file `{metrics}`. It may also use `{seed}` and `{tasks}`."""
    files: Annotated[list[str], Files()] = Field(default_factory=list)
    """Files or folders that the `command` reads but does not name. It runs again when they change."""

    @property
    def training(self) -> Training:
        return Training(**self.model_dump(include=set(Training.model_fields)))

    @property
    def held_out_texts(self) -> dict[str, str]:
        return {"held_out": self.held_out} if isinstance(self.held_out, str) else self.held_out or {}

    def scored(self, declared: dict[str, EvalSet]) -> dict[str, EvalSet]:
        return {name: one for name, one in declared.items() if self.evals is None or name in self.evals}

    def check_tasks(self, key: str, declared: dict[str, EvalSet]) -> None:
        for name in [*(self.evals or ()), *self.answers]:
            if name not in declared:
                raise BuildError(f"{key}: there is no evaluation set '{name}'. {suggest(name, declared)}")
        if both := sorted(self.scored(declared).keys() & self.held_out_texts.keys()):
            raise BuildError(f"{key}: '{both[0]}' names both a held-out text and an evaluation set.")
        if self.method in ("ablation", "search") and not self.held_out and not self.scored(declared):
            raise BuildError(f"{key}: the {self.method} needs `held_out`, the path of good text, or an evaluation set.")

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return SIZES.get(str(given.get("size")), {}) | ({"method": "command"} if given.get("command") else {}) | given

    @field_validator("command")
    @classmethod
    def _has_places(cls, command: str | None) -> str | None:
        if command is not None and not ("{dataset}" in command and "{metrics}" in command and shlex.split(command)):
            raise ValueError("it needs {dataset}, the folder to train on, and {metrics}, the JSON file to write")
        return command

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if (self.method == "command") != bool(self.command):
            raise ValueError("`method: command` and a `command` go together")
        if self.seeds < 2 and not self.command:
            raise ValueError("it takes at least 2 `seeds` to tell a difference from noise")
        if self.steps < 10:
            raise ValueError(f"ten batches of rows × length need `tokens` of at least {10 * self.rows * self.length}")
        return self
