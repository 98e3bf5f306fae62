"""Dates as people write them, read as days since 1970 in UTC."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from lnltk.sources.tables.table import matching

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(st|nd|rd|th|\.)?"
_TIME = r"(,?[ t]\d\d?:\d\d[-+:.,\d apmzutcg]{0,25})?$"
_YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"
_DATE = (
    rf"({_YEAR_LAST}|^\d{{4}}[-/.]\d\d?[-/.]\d\d?|^\d{{4}}-(0[1-9]|1[0-2])|^([a-z]{{3,9}},? )?"
    rf"({_DAY}[- ]?{_MONTH}[-, ]*(\d\d)?\d\d|{_MONTH} ({_DAY},? )?\d{{4}})){_TIME}"
)
_SERIAL_OF_1970 = 25569
_FORMATS_TRIED = 8


def look_like_dates(cells: pa.Array) -> np.ndarray:
    return matching(cells, _DATE)


def depends_on_order(cells: pa.Array) -> np.ndarray:
    return matching(cells, _YEAR_LAST)


def date_order(cells: pa.Array) -> str | None:
    """Whether the day or the month comes first, if the cells show it."""
    past_twelve = "(1[3-9]|2[0-9]|3[01])"
    day_first = matching(cells, rf"^{past_twelve}[-/.]\d|^\d\d?\. ?\d\d?\.").sum()
    month_first = matching(cells, rf"^\d\d?[-/.]{past_twelve}[-/.]").sum()
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"


def parse_dates(cells: pa.Array, order: str) -> np.ndarray:
    """(N,) float64, with NaN for whatever is no date."""
    encoded = cells.dictionary_encode()
    spellings = encoded.dictionary
    days = np.full(len(spellings), np.nan)
    # A spreadsheet's date shows as such a number once it loses its format.
    serial = matching(spellings, r"^\d{5}(\.\d+)?$")
    days[serial] = spellings.filter(serial).cast(pa.float64()).to_numpy() - _SERIAL_OF_1970
    dated = look_like_dates(spellings)
    days[dated] = _days(_year_first(spellings.filter(dated), order).to_pandas())
    return days[encoded.indices.to_numpy()]


def _year_first(cells: pa.Array, order: str) -> pa.Array:
    turned = r"\3-\2-\1" if order == "dmy" else r"\3-\1-\2"
    cells = pc.replace_substring_regex(cells, _YEAR_LAST, turned)
    for century, years in (("20", "[0-5]"), ("19", "[6-9]")):
        cells = pc.replace_substring_regex(cells, rf"^({years}\d-\d\d?-)", rf"{century}\1")
    return cells


def _days(texts: pd.Series) -> np.ndarray:
    """Read in bulk by the formats that the texts show, and only the remainder one by one."""
    days = np.full(len(texts), np.nan)
    with warnings.catch_warnings(action="ignore"):
        for attempt in range(_FORMATS_TRIED + 1):
            if not len(left := np.flatnonzero(np.isnan(days))):
                break
            layout = "ISO8601" if attempt == 0 else "mixed"
            if 0 < attempt < _FORMATS_TRIED:
                example = texts.iloc[left[len(left) * attempt // _FORMATS_TRIED]]
                layout = guess_datetime_format(example) or ""
            # The year came first so that the month would follow it.
            if layout and not layout.startswith("%Y-%d"):
                stamps = pd.to_datetime(texts.iloc[left], format=layout, errors="coerce", utc=True)
                since_1970 = stamps.dt.tz_localize(None).to_numpy("M8[s]") - np.datetime64(0, "s")
                days[left] = since_1970 / np.timedelta64(1, "D")
    return days
