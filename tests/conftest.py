import os
import sys
import time
from pathlib import Path

import pytest
from hypothesis import settings

from tests.workspace import REPOSITORY, Workspace

# Stages run `python -m corpusmill.run`, which must be this Python and this checkout.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["PYTHONPATH"] = str(REPOSITORY)
os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["CORPUSMILL_COMPILE_AHEAD"] = "0"
for role in ("AUTHOR", "COMMITTER"):
    os.environ |= {f"GIT_{role}_NAME": "corpusmill tests", f"GIT_{role}_EMAIL": "tests@corpusmill.example"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

TEST_DATA = Path(os.environ.get("CORPUSMILL_TEST_DATA", REPOSITORY.parent / "shared" / "data"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("thorough") and time.time() > float(os.environ.get("CORPUSMILL_TEST_DEADLINE", "inf")):
        pytest.skip("CI has no time left for it; run `make test-thorough`")


@pytest.fixture(scope="session")
def real_data():
    """Public test data that is too large, or not ours, to commit."""
    if not TEST_DATA.is_dir():
        pytest.skip(f"no test data in {TEST_DATA}")
    return TEST_DATA


@pytest.fixture
def workspace(tmp_path):
    return Workspace.init(tmp_path / "workspace")
