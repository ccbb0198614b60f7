"""Imports run one way. Those inside functions and under TYPE_CHECKING count too."""

import ast

from tests.workspace import REPOSITORY

PACKAGE = REPOSITORY / "corpusmill"
SUBJECTS = {"sources", "prepare", "scoring", "dedup", "contamination", "dataset", "llm", "instruct", "loader"}
LAYERS = [  # each may import itself and those above it in this list
    {"config", "core", "plugins"},
    SUBJECTS,
    {"pipeline", "review"},
    {"__init__", "__main__", "api", "cli", "compile", "run"},
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}


def imported_parts(source):
    """The top-level parts of the package that the source imports. A public name counts as `__init__`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "fingerprints follow only absolute imports"
            for alias in node.names:
                package, part, *_ = [*".".join(filter(None, [getattr(node, "module", ""), alias.name])).split("."), ""]
                assert package != "stages", "the library never imports a stage"
                if package == "corpusmill":
                    yield part if part in LAYER_OF else "__init__"


def test_every_form_of_import_is_seen():
    source = """
import corpusmill
from corpusmill import review
if TYPE_CHECKING:
    from corpusmill.pipeline.stage import Stage
def later():
    import corpusmill.cli.main
"""
    assert sorted(imported_parts(source)) == ["__init__", "cli", "pipeline", "review"]


def test_nothing_imports_from_a_higher_layer():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = LAYER_OF[path.relative_to(PACKAGE).with_suffix("").parts[0]]
        used = imported_parts(path.read_text("utf-8"))
        upward += [f"{path.relative_to(REPOSITORY)} imports {part}" for part in used if LAYER_OF[part] > own]
    assert upward == []
