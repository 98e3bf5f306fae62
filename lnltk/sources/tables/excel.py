"""Workbooks: Excel's formats and OpenDocument."""

import re
import zipfile
from datetime import date, datetime, time
from itertools import pairwise
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from lnltk import limits
from lnltk.errors import InputError
from lnltk.progress import log
from lnltk.sources.findings import some
from lnltk.sources.options import SourceOptions
from lnltk.sources.spelling import fold
from lnltk.sources.tables.grid import from_records
from lnltk.sources.tables.table import Edits, Table

EDITABLE = (".xlsx", ".xlsm")


def read(path: Path, options: SourceOptions) -> Table:
    sheet, others = _open_sheet(path, options.sheet)
    rows = enumerate(_rows(sheet, path), 1)
    records = ((place, [_text(cell) for cell in cells]) for place, cells in rows)
    table = from_records(records, str(path), "row", options.header_row)
    if others:
        table.findings.notes.append(
            f"Read the largest sheet, {sheet.name!r}, not {some(others)}. --sheet picks another."
        )
    return table


def rewrite(path: Path, out: Path, table: Table, edits: Edits, options: SourceOptions) -> None:
    from openpyxl.utils import get_column_letter

    name = _open_sheet(path, options.sheet)[0].name
    book = _editable_copy(path, keep_formulas=not edits.dropped)
    sheet = book[name]
    _unmerge_below(sheet, table.header_place)
    column = table.positions.get(edits.column, len(table.positions)) + 1
    if edits.column not in table.columns and table.header_place:
        sheet.cell(table.header_place, column, edits.column)
    holds_numbers = any(
        type(sheet.cell(place, column).value) in (int, float, bool)
        for place in table.places[:1000].tolist()
    )
    for place, label in edits.labels.items():
        cell = sheet.cell(place, column)
        if holds_numbers and re.fullmatch(r"0|-?[1-9]\d{0,14}|true|false", label):
            cell.value = label == "true" if label.isalpha() else int(label)
        else:
            cell.value, cell.data_type = label, "s"  # never a formula
    # `delete_rows` moves every later row each time it is called; this moves each row once.
    end, last = sheet.max_row + 1, get_column_letter(sheet.max_column)
    for gone, (place, following) in enumerate(pairwise([*sorted(edits.dropped), end]), 1):
        if following > place + 1:
            sheet.move_range(f"A{place + 1}:{last}{following - 1}", rows=-gone)
    if edits.dropped:
        sheet.delete_rows(end - len(edits.dropped), len(edits.dropped))
    book.save(out)


def _open_sheet(path: Path, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    """The named sheet or the largest visible one, and the other sheets that it was chosen from."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                unpacked = sum(item.file_size for item in archive.infolist())
            limits.WORKBOOK_BYTES.check(unpacked, path, "Save the table as CSV or Parquet.")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [
                each.name
                for each in book.sheets_metadata
                if (fold(each.name) == fold(wanted) if wanted else _is_visible(each))
            ]
            if not names:
                listed = some(book.sheet_names, 20)
                raise InputError(f"{path} has no sheet {wanted!r}. Give --sheet one of: {listed}.")
            merges = _has_merges(path)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(
            f"{path} is cut short, has a password or is not a workbook ({error}). Save it again."
        ) from error
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    return largest, [repr(each.name) for each in sheets if each is not largest and each.height]


def _has_merges(path: Path) -> bool:
    return path.suffix.lower() != ".ods"  # calamine reads none there


def _rows(sheet: CalamineSheet, path: Path) -> list[list[Any]]:
    """A cell merged down a column, such as one label beside five rows, belongs to each of them."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if _has_merges(path) else ():
        for cells in rows[top + 1 : bottom + 1]:
            if left == right < len(cells):
                cells[left] = rows[top][left]
    return rows


def _unmerge_below(sheet: Any, header_row: int) -> None:
    """Merged cells can be neither written singly nor moved."""
    for merged in [each for each in sheet.merged_cells.ranges if each.max_row > header_row]:
        first = sheet.cell(merged.min_row, merged.min_col)
        sheet.unmerge_cells(merged.coord)
        if merged.min_col == merged.max_col:
            for row in range(merged.min_row + 1, merged.max_row + 1):
                cell = sheet.cell(row, merged.min_col, first.value)
                cell.data_type = first.data_type


def _is_visible(sheet: Any) -> bool:
    return sheet.visible == SheetVisibleEnum.Visible


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18:
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date | datetime | time) else str(cell)


def _editable_copy(path: Path, keep_formulas: bool) -> Any:
    import openpyxl

    if path.suffix.lower() not in EDITABLE:
        log.warning(f"note: the copy holds the values of {path.name}, without their formatting.")
        book = openpyxl.Workbook()
        book.remove(book.active)
        with CalamineWorkbook.from_path(path) as source:
            for name in source.sheet_names:
                sheet = book.create_sheet(name)
                for row in _rows(
                    source.get_sheet_by_name(name, load_merged_cells=_has_merges(path)), path
                ):
                    sheet.append([None if cell == "" else cell for cell in row])
                for cell in _formula_cells(sheet):
                    cell.data_type = "s"
        return book
    keep = {"keep_vba": path.suffix.lower() == ".xlsm", "rich_text": True}
    book = openpyxl.load_workbook(path, **keep)
    if not any(map(_formula_cells, book)):
        return book
    if keep_formulas:
        log.warning("note: open and save the copy in a spreadsheet, to compute its formulas.")
        return book
    log.warning("note: formulas became their values, as dropping rows would break references.")
    return openpyxl.load_workbook(path, data_only=True, **keep)


def _formula_cells(sheet: Any) -> list[Any]:
    return [cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
