"""`review`: serve an audit's folder until interrupted."""

import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from lnltk.auditing.folder import MANIFEST
from lnltk.auditing.rounds import DEFAULT_BATCH, check_batch
from lnltk.auditing.server.address import Address
from lnltk.auditing.server.app import make_app
from lnltk.auditing.server.guard import Guard
from lnltk.auditing.server.session import ReviewSession
from lnltk.auditing.server.upkeep import Upkeep
from lnltk.errors import InputError
from lnltk.files import PathLike, check_writable
from lnltk.progress import log
from lnltk.public import public
from lnltk.wording import flag

# A request gives way to the learning thread at each read or write, and then waits this long.
_SWITCH_SECONDS = 0.0002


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
        0 takes the one that this folder was last served on, or else any free one.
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
    with serving(Path(folder), port, batch, source) as server, TemporaryDirectory() as private:
        print(server.address, flush=True)
        log.info(f"Each decision is saved in {folder} at once. Press Ctrl+C to stop.")
        if browser:
            arguments = str(server.address), Path(private)
            threading.Thread(target=_open, args=arguments, daemon=True).start()
        server.run([server.address.listener])


class ReviewServer(uvicorn.Server):
    def __init__(self, upkeep: Upkeep, session: ReviewSession, address: Address) -> None:
        self.address = address
        app = Guard(make_app(session, upkeep, address.token), address.token, address.port)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        super().__init__(config)


@contextmanager
def serving(folder: Path, port: int, batch: int, source: PathLike | None) -> Iterator[ReviewServer]:
    """A server that is ready to run. The folder's files are brought up to date afterwards."""
    check_batch(batch)
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} is not an audit's folder. Run `lnltk audit SOURCE {flag('out')} DIR` first."
        )
    check_writable(folder / MANIFEST)
    address = Address.take(folder, port)
    with ExitStack() as stack:
        stack.enter_context(address.listener)
        session = ReviewSession(folder, None if source is None else Path(source), batch)
        if session.trouble:
            raise InputError(session.trouble)
        upkeep = Upkeep(session)
        upkeep.start()
        stack.callback(upkeep.stop)
        address.remember()
        stack.callback(address.remember)
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_SECONDS)
        yield ReviewServer(upkeep, session, address)


def _open(address: str, private: Path) -> None:
    """Through a file, since other users can read a browser's command line."""
    page = private / "review.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(address)}">', "utf-8")
    webbrowser.open(page.as_uri())
