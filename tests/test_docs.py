"""The manual's examples. Those that need only the sample are run, and all others go through the real parsers."""

import re
import shlex
import shutil
from importlib.util import find_spec
from itertools import pairwise

import pytest
import yaml
from dvc.cli import parse_args as parse_dvc
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from corpusmill.cli.main import COMMANDS, make_parser
from corpusmill.config.load import format_params, parse_config
from corpusmill.config.model import Config
from tests.workspace import REPOSITORY, Workspace

SAMPLE = REPOSITORY / "sample"
PAGES = {path.name: path for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]}
MANUAL = sorted(PAGES.keys() - {"CHANGELOG.md", "parameters.md"})
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [code for kind, code in _FENCE.findall(PAGES[page].read_text("utf-8")) if kind == language]


def spans(page):
    return re.findall(r"`([^`]+)`", _FENCE.sub("", PAGES[page].read_text("utf-8")))


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").replace("&&", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def example_params():
    """A workspace with the names that the examples use."""
    names = ("web", "wiki", "code", "books", "maths", "forum")
    sources, nulls = {name: {"path": name} for name in names}, dict.fromkeys(names)
    mix = {"weights": nulls, "max_epochs": nulls, "anneal": {"weights": nulls}}
    instruct = {"sft": {"sources": {"chats": {"path": "chats"}}, "select": {"count": 500}}}
    values = {"sources": sources, "mix": mix, "instruct": instruct, "signals": {"custom": {"shouting": "mine.py"}}}
    values["screen"] = {"custom": {"stale": {"file": "mine.py", "year": 2015}}}
    return parse_config(values).model_dump(mode="json")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The tutorial's workspace, and what its commands printed."""
    folder = tmp_path_factory.mktemp("tutorial")
    script = f"SAMPLE={shlex.quote(str(SAMPLE))}\n" + "".join(blocks("tutorial.md", "sh"))
    return Workspace(folder / "corpus"), Workspace(folder).run("bash", "-eu", "-c", script)


@pytest.mark.heavy
def test_the_tutorial_runs(corpus):
    workspace, printed = corpus
    assert "filter.alpha_ratio: 0.6 → 0.7" in printed
    assert "2 removed" in printed
    assert (workspace.root / "data/dataset/anneal.idx").exists()


@pytest.mark.heavy
def test_the_loader_example_runs(corpus, monkeypatch):
    monkeypatch.chdir(corpus[0].root)
    names = {}
    exec(blocks("dataset.md", "python")[0], names)
    assert names["batch"].inputs.shape == (8, 1024)


@pytest.mark.heavy
def test_the_review_commands_run(corpus):
    """The queue has a test of its own, so the experiments here are the tutorial's."""
    workspace = corpus[0]
    first, second = workspace.dvc("exp", "list", "--name-only").split()
    filled = {"NAME": first, "OTHER_NAME": second, "https://example.org/page": "https://dealheap.example/shoes/cheap"}
    typed = [[filled.get(word, word) for word in words] for words in commands("review.md")]
    printed = "".join(workspace.run(*words) for words in typed if not {"--queue", "--run-all"} & set(words))
    for answer in ("What passes the filter", "Data diff: HEAD", "is dropped by filter", f"Data diff: {first}"):
        assert answer in printed


def test_local_data_is_added_as_the_pages_say(workspace):
    files = {
        "notes.csv": "Body,Stars\nThe tide came in at noon.,4\n",
        "wiki.txt": "The tide came in.\nThe tide went out.\n",
        "evals/gsm8k-test.jsonl": (SAMPLE / "evals/quiz.jsonl").read_text("utf-8"),
        "raw/alpaca.json": (SAMPLE / "instruct/tasks.json").read_text("utf-8"),
        "raw/chats/a.jsonl": (SAMPLE / "instruct/chats.jsonl").read_text("utf-8"),
    }
    for name, content in files.items():
        (workspace.root / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.root / name).write_text(content, "utf-8")
    typed = [words for page in ("sources.md", "decontamination.md", "instructions.md") for words in commands(page)]
    local = [words for words in typed if words[1] == "add" and words[3].replace("*", "a") in files]
    assert len(local) == len(files)
    for words in local:
        assert f"Added {words[2]}" in workspace.run(*words)


@pytest.mark.parametrize("page", MANUAL)
def test_every_command_parses(page):
    for program, *arguments in commands(page):
        if program == "corpusmill":
            make_parser(arguments[0]).parse_args(arguments)
        elif program == "dvc":
            parse_dvc(arguments)
    for span in spans(page):
        if named := re.match(r"corpusmill ([a-z]+)", span):
            assert named[1] in COMMANDS
            [subparsers] = make_parser(named[1])._subparsers._group_actions
            assert set(re.findall(r"--[\w-]+", span)) <= subparsers.choices[named[1]]._option_string_actions.keys()
        elif named := re.match(r"python -m (benchmarks\.\w+)", span):
            assert find_spec(named[1]), span


@pytest.mark.parametrize("page", MANUAL)
def test_every_override_gives_a_valid_config(page, tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY / "conf", tmp_path / "conf")
    for preset in ("doremi", "best"):  # which the docs have a user write
        shutil.copy(tmp_path / "conf/mix/anneal.yaml", tmp_path / f"conf/mix/{preset}.yaml")
    (tmp_path / "params.yaml").write_text(format_params(example_params()), "utf-8")
    monkeypatch.chdir(tmp_path)
    inline = [shlex.split(span) for span in spans(page) if re.search(r"-S \S+=\S", span) and "=NAME" not in span]
    with initialize_config_dir(str(tmp_path / "conf"), version_base=None):
        for words in [*commands(page), *inline]:
            if overrides := [word for flag, word in pairwise(words) if flag == "-S"]:
                first_of_sweep = [re.sub(r"=([\d.]+),.*", r"=\1", word) for word in overrides]
                parse_config(OmegaConf.to_container(compose("config", first_of_sweep)))


@pytest.mark.parametrize("page", MANUAL)
def test_every_yaml_example_is_valid(page):
    for code in blocks(page, "yaml"):
        parse_config(OmegaConf.to_container(OmegaConf.merge(example_params(), yaml.safe_load(code))))


def test_every_dotted_key_is_declared():
    listed = re.findall(r"^\| `([\w.]+)` \|", PAGES["parameters.md"].read_text("utf-8"), re.MULTILINE)
    keys = [key.split(".") for key in listed]

    def is_declared(parts):
        return any(all(own in (part, "NAME") for own, part in zip(key, parts, strict=False)) for key in keys)

    named = {(page, span) for page in MANUAL for span in spans(page) if re.fullmatch(r"[a-z]+(\.[a-z_\d]+)+", span)}
    named = {(page, span) for page, span in named if span.split(".")[0] in Config.model_fields}
    assert len(named) > 30
    unknown = [(page, span) for page, span in named if not is_declared(span.split("."))]
    assert [(page, span) for page, span in unknown if not re.search(r"\.(py|md|json|html|yaml)$", span)] == []


def test_the_rule_that_shows_how_to_add_one_is_the_real_one():
    source = "".join(
        (REPOSITORY / "corpusmill" / name).read_text("utf-8")
        for name in ("scoring/signals/measures.py", "config/text_rules.py")
    )
    lines = [line.strip() for code in blocks("extending.md", "python")[6:] for line in code.splitlines()]
    assert len(lines) == 3
    assert [line for line in lines if line not in source] == []


def test_every_link_between_pages_leads_somewhere():
    def leads_somewhere(page, file, anchor):
        if not (target := page.parent / file if file else page).exists():
            return False
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        return not anchor or anchor in (re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)

    pattern = re.compile(r"\]\(([\w./-]*)(?:#([\w-]+))?\)")
    links = [(page, *link) for page in PAGES.values() for link in pattern.findall(page.read_text("utf-8"))]
    assert len(links) > 30
    assert [link for link in links if not leads_somewhere(*link)] == []
