"""`review`: serve an audit's folder until interrupted."""

import secrets
import socket
import tempfile
import threading
import webbrowser
from html import escape
from pathlib import Path

import uvicorn

from lnltk.auditing.folder import MANIFEST
from lnltk.auditing.rounds import DEFAULT_BATCH, check_batch
from lnltk.auditing.server.app import make_app
from lnltk.auditing.server.guard import Guard
from lnltk.auditing.server.session import ReviewSession
from lnltk.errors import InputError
from lnltk.files import PathLike, check_writable
from lnltk.progress import log
from lnltk.public import public
from lnltk.wording import flag

_HOST = "127.0.0.1"


@public
def review(
    folder: PathLike,
    *,
    port: int = 0,
    browser: bool = True,
    batch: int = DEFAULT_BATCH,
    source: PathLike | None = None,
) -> None:
    """Serve the review page on this machine until interrupted, and print its address.

    Parameters
    ----------
    folder : path
        An audit's folder. Each decision is saved there, and shows in its `review.csv`.
    port : int, default 0
        0 takes any free one.
    browser : bool, default True
        Open the page in a browser.
    batch : int, default 25
        How many drawn rows are answered before the next are drawn.
    source : path, optional
        What was audited. It is needed only for the corrected copy, and only if it has moved.

    Returns
    -------
    None

    Examples
    --------
    >>> lnltk.audit("wines.csv", label="variety", out="audit")
    >>> lnltk.review("audit")
    """
    folder = Path(folder)
    check_batch(batch)
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not an audit's folder. Run `lnltk audit SOURCE {flag('out')} DIR` first."
        )
    check_writable(folder / MANIFEST)
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"{flag('port', port)} cannot be used ({error}). Choose another."
        ) from error
    with listener, tempfile.TemporaryDirectory() as private:
        session = ReviewSession(folder, None if source is None else Path(source), batch)
        if session.trouble:
            raise InputError(session.trouble)
        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        address = f"http://{_HOST}:{port}/{token}/"
        print(address, flush=True)
        log.info(
            f"Each decision is saved in {session.decisions.review_path}. Press Ctrl+C to stop."
        )
        if browser:
            threading.Thread(target=_open, args=(address, Path(private)), daemon=True).start()
        app = Guard(make_app(session, token), token, port)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        uvicorn.Server(config).run([listener])


def _open(address: str, private: Path) -> None:
    """Through a file, since other users can read a browser's command line."""
    page = private / "review.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(address)}">', "utf-8")
    webbrowser.open(page.as_uri())
