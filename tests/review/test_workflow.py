"""Runs the workflow's own commands as GitHub would: in a shallow clone of the merge, with no DVC remote."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.workspace import REPOSITORY, Workspace

WORKFLOW = ".github/workflows/data-diff.yml"


@pytest.fixture
def runner(clone, tmp_path):
    clone.run("git", "switch", "--create", "merge", "main")
    clone.run("git", "merge", "--no-ff", "--message", "Merge", "change")
    checkout, *steps = yaml.safe_load((clone.root / WORKFLOW).read_text())["jobs"]["diff"]["steps"]
    shallow = Workspace(tmp_path / "runner")
    clone.run("git", "clone", f"--depth={checkout['with']['fetch-depth']}", clone.root.as_uri(), shallow.root)
    shallow.run("git", "switch", "--detach")
    github = {"GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}

    def run(name, **variables):
        step = next(step for step in steps if step.get("name") == name)
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        environment = os.environ | github | step.get("env", {}) | variables
        return subprocess.run(command, cwd=shallow.root, env=environment, capture_output=True, text=True)

    run.workspace = shallow
    return run


def test_the_diff_is_written_and_a_broken_budget_fails_the_job(runner, tmp_path):
    assert runner("Compare").returncode == 0
    summary = (tmp_path / "summary").read_text()
    assert "`filter.alpha_ratio`: `0.6` → `0.7`" in summary
    assert "an estimate" in summary
    assert runner("Check the budgets").returncode == 0
    runner.workspace.set({"budgets.max_token_change": 0.01})
    runner.workspace.commit()
    assert "budgets.max_token_change" in runner("Check the budgets").stderr
    unset = runner("Install", URL="")
    assert (unset.returncode, "CORPUSMILL_GIT_URL" in unset.stdout) == (1, True)


class Comments(BaseHTTPRequestHandler):
    """The three calls of GitHub's API for the comments of one pull request, one comment to a page."""

    def do_GET(self):
        page = int(self.path.partition("&page=")[2].partition("&")[0] or 0)
        more = page + 1 < len(self.server.comments)
        link = (
            f'<http://127.0.0.1:{self.server.server_port}/repos/o/r/issues/7/comments?a=1&page={page + 1}>; rel="next"'
        )
        self.reply(self.server.comments[page : page + 1], link if more else "")

    def do_POST(self):
        assert self.path == "/repos/o/r/issues/7/comments"
        self.server.comments.append({"id": len(self.server.comments), "user": {"type": "Bot"}, **self.body()})
        self.reply({})

    def do_PATCH(self):
        self.server.comments[int(self.path.removeprefix("/repos/o/r/issues/comments/"))].update(self.body())
        self.reply({})

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, value, link=""):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


@pytest.mark.heavy
def test_one_comment_is_posted_and_kept_current(runner, tmp_path):
    others = [
        {"id": 0, "user": {"type": "Bot"}, "body": "Coverage"},
        {"id": 1, "user": {"type": "User"}, "body": "<!-- corpusmill diff --> quoted"},
    ]
    with HTTPServer(("127.0.0.1", 0), Comments) as server:
        server.comments = [dict(comment) for comment in others]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "o/r",
            "NUMBER": "7",
        }
        variables |= {
            "GH_TOKEN": "none",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "DO_NOT_TRACK": "1",
            "GH_CONFIG_DIR": str(tmp_path),
        }
        for text in ("first", '$(second) `"quoted"`'):
            (tmp_path / "diff.md").write_text(text)
            done = runner("Comment", **variables)
            assert done.returncode == 0, done.stderr
            assert server.comments == [
                *others,
                {"id": 2, "user": {"type": "Bot"}, "body": f"<!-- corpusmill diff -->\n{text}"},
            ]
        server.shutdown()


@pytest.mark.heavy
def test_actionlint_accepts_the_workflow():
    Workspace(REPOSITORY).run("actionlint", WORKFLOW)
