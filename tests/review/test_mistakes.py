"""What new users get wrong. Each mistake gets one message that says what to do, and changes nothing."""

import os
import shlex
import shutil
import sys

import pytest

from corpusmill.cli.main import COMMANDS, main, make_parser
from corpusmill.core import errors
from corpusmill.pipeline.running import run_stage
from tests.workspace import Workspace

FILES = {"fields.jsonl": '{"story": "Once"}', "empty.jsonl": "", "slides.pptx": "PK"}

TYPED = {
    "build": "To build, run `dvc repro`",
    "dif": "Did you mean 'diff'?",
    "init": "required: DIR. See `corpusmill init --help`",
    "init .": "a workspace already",
    "init new --recipe fine-web": "Did you mean 'fineweb'?",
    "init raw/web.jsonl": "web.jsonl: File exists.",
    "add raw/web.jsonl": "required: WHERE",
    "add raw/web.jsonl news": "The first argument is a name",
    "add 1web raw/web.jsonl": "a name starts with a letter",
    "add web raw/web.jsonl": "sources.web exists",
    "add news raw/web.jsonl raw/junk.jsonl": "Put a glob in quotes",
    "add news raw/wbe.jsonl": "'raw/wbe.jsonl' matches no file.",
    "add news .": "holds the workspace's own files",
    "add news raw/fields.jsonl": "Its fields are: story",
    "add news raw/empty.jsonl": "holds no readable document",
    "add news raw/slides.pptx": "the ending of a known format",
    "add news raw/web.jsonl --kind json": "Did you mean 'jsonl'?",
    "add news raw/web.jsonl --field text": "is in --text-field",
    "add news raw/web.jsonl --domain 'my news'": "a name starts with a letter",
    "add news raw/web.jsonl --encoding utf9": "should name an encoding",
    "add news https://ada:secret@corp.example/a.jsonl": "~/.netrc",
    "add test raw/quiz.jsonl --kind eval --text-field question": "the options are --field, --encoding",
    "add chats raw/web.jsonl --kind instruct": "no record is a conversation",
    "add chats raw/web.jsonl --kind instruct --encoding utf9": "should name an encoding",
    "add test '${DATA}/quiz.jsonl' --kind eval": "stands for another key",
    "diff mian": "Did you mean 'main'?",
    "diff --examples 50": "between 0 and 20",
    "explain nothing": "Give an id",
    "explain ''": "Give an id",
    "preview": "Say what to try",
    "preview -S filter.alpha_ratio=70": "would not be valid",
    "preview filter.languages=en": "such as [en]",
    "preview filter.max_html=off": "or null",
    "preview ~filter.max_html": "set it to null",
    "sweep": "dvc exp run --queue",
    "rate": "--kind instruct",
    "estimate --megabytes 0": "above 0",
}

# A line of params.yaml, and what it is changed to.
EDITED = {
    ("filter:", "filters:"): "Did you mean 'filter'?",
    ("filter:", "max_html: 0.1\nfilter:"): "max_html: unknown key. It belongs under `filter:`",
    ("filter:", "filter.min_words: 50\nfilter:"): "indented under the last",
    ("filter:", "<<<<<<< HEAD\nfilter:"): 'in "params.yaml", line',
    ("llms: {}", "llms:"): "llms is null: should hold keys",
    ("  alpha_ratio: 0.7", "\talpha_ratio: 0.7"): 'in "params.yaml", line',
    ("  alpha_ratio: 0.7", "  alpha_ratio: 70%"): "0.7 for 70%",
    ("  alpha_ratio: 0.7", "  alpha_ratio: None"): "or null",
    ("  max_html: 0.15", "  max_html: off"): "filter.max_html is false: should be a number, or null",
    ("  blocked_domain: 0", "  blocked_domain: true"): "filter.blocked_domain is true: should be a number",
    ("  languages: null", "  languages: [english]"): "such as en or zh",
    ("  languages: null", "  languages: [en, no]"): "quote it",
    ("  tokens: null", "  tokens: 2B"): "2e9",
    ("  weights: {}", "  weights: {wbe: 0.5}"): "Did you mean 'web'?",
    ("  format: nanogpt", "  format: Megatron"): "'megatron'",
    ("    path: raw/web.jsonl", "    path: raw/moved.jsonl"): "matches no file",
}

# A file, what it is overwritten with, and the command that then runs.
DAMAGED = {
    ("dvc.lock", "junk", "diff"): "Delete it, and run `dvc repro`",
    ("reports/retention.json", "<<<<<<< HEAD", "diff"): "perhaps by a merge",
    ("conf/config.yaml", "", "preflight"): "git restore conf/config.yaml",
    ("conf/filter/gopher.yaml", "a: [", "preview filter=gopher"): 'gopher.yaml", line',
    (".git/HEAD", "", "gc"): "git finds no commit",
}


@pytest.fixture(scope="module")
def own_copy(reviewed, tmp_path_factory):
    root = shutil.copytree(reviewed.workspace.root, tmp_path_factory.mktemp("mistakes") / "workspace")
    shutil.rmtree(root / ".git/refs/exps", ignore_errors=True)
    for name, content in FILES.items():
        (root / "raw" / name).write_text(content)
    return Workspace(root)


@pytest.fixture
def refusal(own_copy, monkeypatch, capsys):
    """Runs a command, or the stage `preflight`, with some `files` overwritten, and gives all that it printed."""

    def run(typed, files=()):
        monkeypatch.chdir(own_copy.root)
        monkeypatch.setattr(sys, "argv", ["corpusmill", *shlex.split(typed)])
        before = {own_copy.root / name: (own_copy.root / name).read_text() for name in ("params.yaml", *files)}
        try:
            for name in files:
                (own_copy.root / name).write_text(files[name])
            declared = (own_copy.root / "params.yaml").read_text()
            with pytest.raises(SystemExit) as stopped, errors.exit_on_error():
                run_stage(typed) if typed == "preflight" else main()
            assert (own_copy.root / "params.yaml").read_text() == declared
        finally:
            for path, content in before.items():
                path.write_text(content)
        assert stopped.value.code
        printed = capsys.readouterr()
        message = printed.out + printed.err + (stopped.value.code if isinstance(stopped.value.code, str) else "")
        assert message.startswith("corpusmill")
        assert len(message.splitlines()) <= 4
        return message

    return run


@pytest.mark.parametrize(("typed", "advice"), TYPED.items(), ids=TYPED)
def test_a_mistyped_command(refusal, typed, advice):
    assert refusal(typed).count(advice) == 1


@pytest.mark.parametrize(("edit", "advice"), EDITED.items(), ids=[new.strip() for _, new in EDITED])
def test_a_bad_edit_of_params(refusal, own_copy, edit, advice):
    old, new = (f"\n{line}\n" for line in edit)
    assert advice in refusal(
        "preflight", {"params.yaml": (own_copy.root / "params.yaml").read_text().replace(old, new)}
    )


@pytest.mark.parametrize(("damage", "advice"), DAMAGED.items(), ids=[name for name, _, _ in DAMAGED])
def test_a_damaged_file(refusal, damage, advice):
    name, content, typed = damage
    assert advice in refusal(typed, {name: content})


@pytest.mark.parametrize(
    ("typed", "extra"), [("crawl pages http://127.0.0.1:9", "crawl"), ("add news s3://bucket/news", "s3")]
)
def test_a_missing_extra_names_its_install_command(refusal, monkeypatch, typed, extra):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    assert f'pip install ".[{extra}]"' in refusal(typed)


@pytest.mark.parametrize("typed", ["diff", "explain b90bde28", "preview filter.min_words=5", "verify"])
def test_a_review_before_the_first_build(own_copy, tmp_path, command, typed):
    assert "corpusmill init DIR" in command(*typed.split(), where=Workspace(tmp_path), fails=True)
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copy(own_copy.root / name, tmp_path)
    (fresh := Workspace(tmp_path)).run("git", "init")
    fresh.commit()
    assert "Run `dvc repro`" in command(*typed.split(), where=fresh, fails=True)


def test_dvc_outside_the_environment(own_copy, tmp_path, monkeypatch):
    (tmp_path / "python").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "python").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    printed = own_copy.dvc("repro", fails=True)
    assert f"first `python` on PATH ({tmp_path}/python)" in printed
    assert "Activate corpusmill's environment" in printed


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_help(name):
    [commands] = make_parser(name)._subparsers._group_actions
    parser = commands.choices[name]
    assert all(action.help for action in parser._actions)
    assert max(map(len, parser.format_help().splitlines())) <= 120
