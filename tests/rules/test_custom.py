import pytest

from corpusmill.core.errors import BuildError
from tests import prose
from tests.rules.judging import configured, judge
from tests.rules.texts import ENGLISH
from tests.workspace import stages_run

FUNCTIONS = """
def shouting(text):
    return text.count("!")

def unhide(text):
    return text.replace(" at ", "@")
"""


@pytest.mark.heavy
@pytest.mark.thorough
def test_a_users_functions_are_used_and_fingerprinted(workspace):
    texts = prose.documents(3)
    workspace.write_jsonl("web.jsonl", [texts[0] + " Ask li at corp.example now.", texts[1] + "!!", texts[2] + "??"])
    workspace.corpusmill("add", "web", "web.jsonl")
    (workspace.root / "mine.py").write_text(FUNCTIONS)
    workspace.set(
        {"signals.custom.shouting": "mine.py", "clean.custom.unhide": "mine.py", "filter.custom.max_shouting": 1}
    )
    workspace.dvc("repro", "retention")
    documents = workspace.documents()
    assert documents["text"][0].endswith("Ask [EMAIL] now.")
    assert documents.select("shouting", "reason").rows() == [(0, None), (2, "max_shouting"), (0, None)]

    (workspace.root / "mine.py").write_text(FUNCTIONS.replace("!", "?"))
    assert "measure" in stages_run(workspace.dvc("repro", "retention"))
    assert workspace.documents()["reason"].to_list() == [None, None, "max_shouting"]


@pytest.mark.parametrize(
    ("key", "code", "message"),
    [
        ("signals", "def mien(text): return 1", "mine.py has no such function. Did you mean 'mien'"),
        ("signals", "def mine(text):\n    return 1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("signals", "def mine(text) return", "SyntaxError"),
        ("signals", "def mine(text): return float('nan')", "a finite number or None, not nan"),
        ("signals", "def mine(text): return '1'", "a finite number or None"),
        ("clean", "def mine(text): pass", "must return a string, not NoneType"),
        ("clean", "from helpers import mine", "imports helpers, whose edits would go unnoticed"),
    ],
)
def test_a_faulty_function_is_reported_with_its_key(tmp_path, monkeypatch, key, code, message):
    (tmp_path / "helpers.py").write_text("mine = str.upper")
    (tmp_path / "mine.py").write_text(code, "utf-8-sig")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(BuildError, match=rf"{key}\.custom\.mine: .*{message}"):
        judge([ENGLISH], configured({f"{key}.custom.mine": str(tmp_path / "mine.py")}))
