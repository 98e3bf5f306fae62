"""Reading a table of any format, and writing an edited copy in that format."""

from pathlib import Path
from typing import Any

from lnltk.errors import InputError
from lnltk.files import replacing, require_file
from lnltk.sources.kinds import DELIMITED, JSON_LINES, PARQUET, TABLES, WORKBOOKS, is_frame
from lnltk.sources.options import SourceOptions
from lnltk.sources.tables import delimited, excel, json_lines, typed
from lnltk.sources.tables.table import Edits, Table

_MODULES = {DELIMITED: delimited, JSON_LINES: json_lines, PARQUET: typed, WORKBOOKS: excel}


def load_table(source: Any, options: SourceOptions) -> Table:
    """`source` is a path or a data frame."""
    if is_frame(source):
        table = typed.read_frame(source)
    else:
        path = require_file(source)
        table = _module(path).read(path, options)
    if not len(table) or not table.columns:
        raise InputError(f"{table.findings.name} has no data rows. Export it again.")
    return table


def copy_suffixes(source: Any) -> tuple[str, ...]:
    """The file extensions that an edited copy of the table may have."""
    if is_frame(source):
        return (".csv", *PARQUET)
    suffix = Path(source).suffix.lower()
    if suffix in WORKBOOKS:
        return (suffix if suffix in excel.EDITABLE else ".xlsx",)
    return next((each for each in (JSON_LINES, PARQUET) if suffix in each), (suffix,))


def write_copy(source: Any, out: Path, table: Table, edits: Edits, options: SourceOptions) -> None:
    with replacing(out) as draft:
        if is_frame(source):
            typed.rewrite_frame(source, draft, table, edits)
        else:
            _module(Path(source)).rewrite(Path(source), draft, table, edits, options)


def _module(path: Path) -> Any:
    for suffixes, module in _MODULES.items():
        if path.suffix.lower() in suffixes:
            return module
    raise InputError(f"{path} is not a table that lnltk reads ({', '.join(TABLES)}).")
