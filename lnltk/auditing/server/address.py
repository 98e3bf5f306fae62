"""The page's port and token. A restarted server takes the same ones, so that an open tab goes on.

They are kept in a private file of the user's, and never in the audit's folder, which may be shared.
"""

import hashlib
import os
import re
import secrets
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lnltk.errors import InputError
from lnltk.wording import flag

HOST = "127.0.0.1"
_LIFETIME = 12 * 3600  # seconds after the server was last started or stopped


@dataclass(frozen=True)
class Address:
    listener: socket.socket
    port: int
    token: str
    folder: Path

    @classmethod
    def take(cls, folder: Path, port: int) -> Self:
        """Port 0 is the last one that the folder was served on if that is free, or else any."""
        last_port, token = _recall(folder)
        if last_port and port in (0, last_port):
            with suppress(OSError, OverflowError):
                return cls(socket.create_server((HOST, last_port)), last_port, token, folder)
        try:
            listener = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            raise InputError(
                f"{flag('port', port)} cannot be used ({error}). Choose another."
            ) from error
        return cls(listener, listener.getsockname()[1], secrets.token_urlsafe(24), folder)

    def __str__(self) -> str:
        return f"http://{HOST}:{self.port}/{self.token}/"

    def remember(self) -> None:
        """Without a home that can be written to, each start has a new address."""
        with suppress(OSError, RuntimeError):
            path = _record(self.folder)
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with open(path, "w", opener=lambda name, how: os.open(name, how, 0o600)) as file:
                file.write(f"{self.port} {self.token}")
            for each in filter(_has_expired, path.parent.iterdir()):
                each.unlink()


def _recall(folder: Path) -> tuple[int, str]:
    with suppress(OSError, RuntimeError, ValueError):
        path = _record(folder)
        found = re.fullmatch(r"(\d{1,5}) ([\w-]{32})", path.read_text(), re.ASCII)
        if found and not _has_expired(path):
            return int(found[1]), found[2]
    return 0, ""


def _record(folder: Path) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return home / "lnltk" / "review" / hashlib.sha256(bytes(folder.resolve())).hexdigest()[:32]


def _has_expired(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _LIFETIME
