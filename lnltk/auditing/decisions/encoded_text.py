"""A review file's bytes, ready to be written."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from lnltk.artifacts import spool
from lnltk.artifacts.container import blocks
from lnltk.spreadsheets import with_encoding_mark


class EncodedText:
    """The store records the file's hash before the file is replaced, so all of it comes first."""

    def __init__(self, parts: Iterable[str], is_long: bool) -> None:
        """A long text is kept on disk."""
        self._mark = b""
        encoded = map(self._encode, parts)
        self._body = spool.spooled(encoded) if is_long else np.frombuffer(b"".join(encoded), "u1")
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        self.sha256 = digest.hexdigest()

    def blocks(self) -> Iterator[bytes]:
        yield self._mark
        yield from (block.tobytes() for _, block in blocks(self._body))

    def _encode(self, part: str) -> bytes:
        self._mark = self._mark or with_encoding_mark(part).removesuffix(part).encode()
        return part.encode()
