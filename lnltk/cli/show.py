"""Results on standard output, as aligned text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_LONGEST_LIST = 12


def show(results: Mapping[str, Any]) -> None:
    lines = list(_lines(results, ""))
    width = max((len(name) for name, _ in lines), default=0)
    for name, value in lines:
        print(f"{name:<{width}}  {value}".rstrip())


def show_rows(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print records as a table, with a column for every key."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [columns, *([_text(row.get(key, "")) for key in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _lines(results: Mapping[str, Any], indent: str) -> Iterator[tuple[str, str]]:
    for key, value in results.items():
        if not isinstance(value, Mapping):
            yield indent + _text(key), _text(value)
        elif value:
            yield indent + _text(key), ""
            yield from _lines(value, indent + "  ")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list | tuple):
        rest = f", ... ({len(value)} in all)" if len(value) > _LONGEST_LIST else ""
        return ", ".join(map(_text, value[:_LONGEST_LIST])) + rest
    text = "-" if value is None else str(value)
    # Names come from users' files, and must not steer the terminal.
    return text if text.isprintable() else repr(text)[1:-1]
