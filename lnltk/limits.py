"""The sizes past which input is refused, before the work that it would cause."""

from dataclasses import dataclass

from lnltk.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str

    def check(self, count: int, where: object, remedy: str = "") -> None:
        if count > self.most:
            message = f"{where}: {count:,} {self.unit} is over the limit of {self.most:,}."
            raise InputError(f"{message} {remedy}".rstrip())


ROWS = Limit(200_000_000, "rows")
CLASSES = Limit(30_000, "classes")
COLUMNS = Limit(100_000, "columns")
LABEL_CELLS = Limit(4_000_000_000, "rows x classes")
PIXELS = Limit(150_000_000, "pixels in one image")
UNPACKED_BYTES = Limit(64 * 2**30, "bytes once decompressed")
NAME_LENGTH = Limit(1_000, "characters in an id or a class name")
