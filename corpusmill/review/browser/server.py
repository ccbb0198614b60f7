"""The routes. One request works at a time, which bounds the memory and keeps the file of grades whole."""

import re
import threading
from collections.abc import Callable
from pathlib import Path

from flask import Flask, Response, redirect, request
from polars.exceptions import ComputeError
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as BaseResponse

from corpusmill.core.errors import BuildError
from corpusmill.review.browser.comparing import compare_page
from corpusmill.review.browser.grading import GRADES, Grades, grade_page
from corpusmill.review.browser.guard import HOSTS, refuse_strangers, restrict
from corpusmill.review.browser.listing import cards, list_page
from corpusmill.review.browser.reading import record_page
from corpusmill.review.browser.records import Records
from corpusmill.review.browser.search import patterns_of
from corpusmill.review.browser.session import Session
from corpusmill.review.browser.tuning import is_threshold, threshold_page
from corpusmill.review.browser.view import View
from corpusmill.review.html.templates import make_environment, read_files

_PAGES = ("frame.jinja", "list.jinja", "record.jinja", "threshold.jinja", "compare.jinja", "grade.jinja", "fault.jinja")
_PARTS = ("parts.jinja", "browser.css", "browser.js")

Page = Callable[[Records, View], dict[str, object]]


def make_app(session: Session) -> Flask:
    app, lock = Flask(__name__, static_folder=None), threading.Lock()
    app.config.update(TRUSTED_HOSTS=HOSTS, MAX_CONTENT_LENGTH=1 << 16)
    app.before_request(refuse_strangers)
    app.after_request(restrict)
    files = read_files(Path(__file__).parent, *_PAGES, *_PARTS)
    templates = make_environment(files)
    templates.globals |= {"address_of": _address_of, "grade_names": GRADES}

    def render(template: str, page: Page) -> str:
        with lock:
            records = session.records(view := _view())
            shared = {
                "records": records,
                "view": view,
                "stale": session.staleness(records.build),
                "grades": Grades(records),
            }
            pattern = "|".join(patterns_of(view.one("q")))
            return templates.get_template(template).render(shared | page(records, view), pattern=pattern)

    @app.get("/")
    def listing() -> str:
        return render("list.jinja", lambda records, view: list_page(session, records, view))

    @app.get("/record/<own_id>")
    def record(own_id: str) -> str:
        return render("record.jinja", lambda records, view: record_page(session, records, own_id, view))

    @app.get("/threshold")
    def threshold() -> str:
        def page(records: Records, view: View) -> dict[str, object]:
            variables, score, (failing, passing) = threshold_page(records, view)
            near = cards(records, [*failing, *passing], view, score)
            return variables | {"failing": near[: len(failing)], "passing": near[len(failing) :]}

        return render("threshold.jinja", page)

    @app.get("/compare")
    def compare() -> str:
        return render("compare.jinja", lambda records, view: compare_page(session, records, view))

    @app.get("/grade")
    def next_to_grade() -> str:
        return render("grade.jinja", lambda records, view: grade_page(session, records, view))

    @app.post("/grade")
    @app.post("/record/<own_id>")
    def grade(own_id: str = "") -> BaseResponse:
        with lock:
            records, given = session.records(view := _view()), request.form["grade"]
            row = records.row_of(own_id or request.form["id"])
            if row is None or given not in ["0", *map(str, GRADES)]:
                raise BuildError("A grade is from 1 to 5, for a record of this build.")
            Grades(records).save(records.take([row])[0], int(given) or None)
        return redirect(str(view), 303)

    @app.get("/report")
    def report() -> Response:
        if not (path := session.workspace.output("report") / "report.html").exists():
            raise BuildError("There is no report. `dvc repro` writes it.")
        # The report states its own policy, which allows nothing to load.
        return Response(path.read_bytes(), headers={"Content-Security-Policy": "frame-ancestors 'none'"})

    @app.get("/<any('browser.css', 'browser.js'):name>")
    def asset(name: str) -> Response:
        shared, kind = ("shared.css", "text/css") if name.endswith("css") else ("marks.js", "text/javascript")
        return Response(files[shared] + files[name], mimetype=kind)

    @app.errorhandler(BuildError)
    @app.errorhandler(OSError)
    @app.errorhandler(ComputeError)
    @app.errorhandler(HTTPException)
    def fault(error: Exception) -> tuple[str, int]:
        if isinstance(error, HTTPException):
            message, status = error.description, error.code or 500
        elif isinstance(error, BuildError):
            message, status = str(error), 400
        else:
            message, status = f"A file could not be used: {error}. If a build is running, wait for it to end.", 503
        return templates.get_template("fault.jinja").render(message=message), status

    return app


def _view() -> View:
    return View(request.path, request.args.to_dict(flat=False))


def _address_of(text: str) -> View | None:
    """Of a record's id, or of a threshold's key."""
    if re.fullmatch("[0-9a-f]{20}", text):
        return _view().only(f"/record/{text}")
    return _view().only("/threshold", key=text) if is_threshold(text) else None
