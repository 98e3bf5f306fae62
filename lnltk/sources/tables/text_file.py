"""The lines of a text file, and a copy in the same encoding."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from lnltk import limits
from lnltk.errors import InputError
from lnltk.progress import SHORT_SECONDS, progress_bar
from lnltk.wording import flag, hinted

# Given a free choice, a detector takes the few accents of a typical table for any code page.
_USUAL = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_PLAIN = b"\t\n\r" + bytes(range(32, 127))
_BLOCK_BYTES, _COUNTED_LINES = 2**24, 256


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    encoding: str
    notes: list[str]

    @classmethod
    def read(cls, path: Path, stated: str | None) -> Self:
        limits.UNPACKED_BYTES.check(path.stat().st_size, path)
        found = stated or _encoding_of(path)
        if found is None:
            raise InputError(
                f"{path} is not text. Check its file extension, or give {flag('encoding')}."
            )
        try:
            "".encode(found)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{flag('encoding', found)}: no such encoding. Try utf-8.") from error
        encoding = codecs.lookup(found).name.replace("ascii", "utf-8")
        is_guess = not stated and not encoding.startswith("utf")
        note = hinted(f"Read the text as {encoding}.", "If names look wrong, give {}.", "encoding")
        return cls(str(path), path, encoding, [note] * is_guess)

    def lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as file:
                yield from file
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {self.encoding} text. Save it as UTF-8, or give "
                f"{flag('encoding')}."
            ) from error

    def tracked_lines(self) -> Iterator[str]:
        """The same, with a progress bar."""
        with progress_bar(
            f"Reading {self.path.name}", self.path.stat().st_size, SHORT_SECONDS
        ) as advance:
            for number, line in enumerate(self.lines(), 1):
                yield line
                if not number % _COUNTED_LINES:
                    advance(_COUNTED_LINES * len(line))

    @property
    def has_quotes(self) -> bool:
        return any(b'"' in block for block in _blocks(self.path))

    def write_like(self, out: Path, lines: Iterable[str]) -> None:
        # Python would write these in the machine's byte order.
        big = self.encoding in ("utf-16", "utf-32")
        big = big and next(_blocks(self.path), b"").lstrip(b"\0")[:2] == b"\xfe\xff"
        try:
            with out.open("w", encoding=self.encoding + "-be" * big, newline="") as file:
                file.write("\ufeff" * big)
                file.writelines(lines)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.name} is {self.encoding} text, which cannot hold "
                f"{error.object[error.start : error.end]!r}. Choose another label."
            ) from error


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _BLOCK_BYTES), b"")


def _encoding_of(path: Path) -> str | None:
    """A long file is judged by its start, and by any later block that is not UTF-8."""

    def detected(data: bytes) -> str | None:
        if data and not data.translate(None, _PLAIN):
            return "ascii"
        import chardet  # slow to load

        return chardet.detect(data, include_encodings=_USUAL, max_bytes=len(data) + 1)["encoding"]

    if path.stat().st_size <= _BLOCK_BYTES:
        return detected(path.read_bytes())
    start = next(_blocks(path))
    # Half a character would not pass for UTF-8. Only UTF-16 and UTF-32 have zero bytes.
    start = start[: start.rfind(b"\n") + 1] if b"\0" not in start and b"\n" in start else start
    if (found := detected(start)) not in ("ascii", "utf-8"):
        return found
    decoder = codecs.getincrementaldecoder("utf-8")()
    for block in _blocks(path):
        try:
            decoder.decode(block)
        except UnicodeDecodeError:
            return detected(block)
    return "utf-8"
