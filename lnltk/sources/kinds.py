"""Telling the kinds of source apart, without importing their readers."""

import os
import sys
from pathlib import Path

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON_LINES = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLES = (*DELIMITED, *JSON_LINES, *PARQUET, *WORKBOOKS)
IMAGES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".jp2", ".heic", ".heif"),
)


def is_frame(source: object) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def has_suffix(source: object, *suffixes: str) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).suffix.lower() in suffixes and not Path(source).is_dir()


def is_table(source: object) -> bool:
    return is_frame(source) or has_suffix(source, *TABLES)


def copy_name(source: str) -> str | None:
    """A name for the copy that `apply` would make, or None if it cannot correct this source."""
    path = Path(source)
    if path.is_dir():
        folder = path.resolve()
        return f"{folder if Path.cwd().is_relative_to(folder) else folder.name}-corrected"
    if not has_suffix(source, ".npz", *TABLES):
        return None
    suffix = ".xlsx" if has_suffix(source, ".xlsb", ".xls", ".ods") else path.suffix
    return f"{path.stem}-corrected{suffix}"
