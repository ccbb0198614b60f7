"""`corpusmill browse`"""

import logging
import socket
import webbrowser
from argparse import ArgumentParser, Namespace
from contextlib import suppress

from werkzeug.serving import make_server

from corpusmill.core.errors import BuildError
from corpusmill.pipeline.paths import Workspace
from corpusmill.review.browser.server import make_app
from corpusmill.review.browser.session import Session
from corpusmill.review.browser.view import View
from corpusmill.review.builds import WORKSPACE

_HOST, _PORT = "127.0.0.1", 8642


def configure(parser: ArgumentParser) -> None:
    parser.epilog = f"On another machine, reach it with: ssh -L {_PORT}:{_HOST}:{_PORT} MACHINE"
    parser.add_argument("--rev", default=WORKSPACE, help="a commit, branch or experiment, in place of the workspace")
    parser.add_argument("--port", type=int, default=_PORT, help="0 takes any free one (default: %(default)s)")
    parser.add_argument("--open", action="store_true", help="open the page in your web browser")


def run(arguments: Namespace) -> None:
    session, start = Session(Workspace.find()), View("/", {"build": [arguments.rev] * (arguments.rev != WORKSPACE)})
    session.records(start)  # fails if there is nothing to show
    try:
        listening = socket.create_server((_HOST, arguments.port))
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BuildError(f"Cannot listen on port {arguments.port}: {cause}. Give another, or `--port 0`.") from None
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # its log of requests would hold what is searched for
    with listening, suppress(KeyboardInterrupt):
        server = make_server(_HOST, 0, make_app(session), threaded=True, fd=listening.fileno())
        address = f"http://{_HOST}:{server.port}{start}"
        print(f"Browse at {address} (Ctrl+C stops it)", flush=True)
        if arguments.open:
            webbrowser.open(address)
        server.serve_forever()
