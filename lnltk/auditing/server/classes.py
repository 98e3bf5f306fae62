"""The classes as the page offers them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from lnltk.artifacts import Dataset

_DIGITS = tuple("1234567890")
_LONGEST = 44  # characters of a name on a button


@dataclass(frozen=True)
class Choice:
    name: str
    short: str  # fits a button, and differs from all others
    description: str
    digit: str  # its key; empty if there are too many classes


@lru_cache(maxsize=1)
def class_list(dataset: Dataset) -> list[Choice]:
    names = dataset.classes
    descriptions = dataset.preprocessing.get("class_descriptions", ())
    if len(descriptions) != len(names):
        descriptions = [""] * len(names)
    return list(map(Choice, names, short_names(names), descriptions, _digits(names)))


def short_names(names: Sequence[str]) -> list[str]:
    """A long name loses the words that it shares with the most similar one, and then its end."""
    order, shared = sorted(names), dict.fromkeys(names, 0)
    for pair in pairwise(order):
        differences = (at for at, (a, b) in enumerate(zip(*pair, strict=False)) if a != b)
        common = next(differences, len(pair[0]))
        for name in pair:
            shared[name] = max(shared[name], common)
    short = [_shortened(name, shared[name]) for name in names]
    counts = Counter(short)
    return [each if counts[each] == 1 else f"{each} ({at + 1})" for at, each in enumerate(short)]


def _shortened(name: str, shared: int) -> str:
    if len(name) <= _LONGEST:
        return name
    if shared > _LONGEST // 2:
        word = max(name.rfind(each, 0, min(shared, len(name) - 1)) for each in " _/") + 1
        name = "…" + name[max(word, shared - _LONGEST // 2) :]
    return name if len(name) <= _LONGEST else name[: _LONGEST - 1] + "…"


def _digits(names: Sequence[str]) -> list[str]:
    """A class that is named by a digit has that one."""
    if len(names) > len(_DIGITS):
        return [""] * len(names)
    spare = (each for each in _DIGITS if each not in names)
    return [each if each in _DIGITS else next(spare) for each in names]
