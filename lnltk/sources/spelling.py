"""Names that people type: spellings that differ only in case or spacing are one name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from difflib import get_close_matches

from lnltk.sources.findings import Findings, some

_WHOLE_FLOAT = re.compile(r"^(-?\d+)[.,]0$")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


def tidy(text: str) -> str:
    """Single spaces, composed accents, and 3 for the 3.0 that a column with gaps turns it into."""
    text = " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())
    return _WHOLE_FLOAT.sub(r"\1", text)


def fold(text: str) -> str:
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def words(name: str) -> list[str]:
    """`trueLabel`, `True label` and `true_label` all give `["true", "label"]`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def plain(name: str) -> str:
    return "_".join(words(name))


def merge_spellings(counts: Mapping[str, int], findings: Findings) -> tuple[str, ...]:
    """The sorted class list, with each class under its commonest spelling."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling in sorted(counts):
        groups[fold(spelling)][spelling] = counts[spelling]
    names = {key: tidy(group.most_common(1)[0][0]) for key, group in groups.items()}
    merged = [
        f"{' and '.join(repr(each) for each in group if each != names[key])} as {names[key]!r}"
        for key, group in groups.items()
        if len(group) > 1
    ]
    if merged:
        findings.notes.append(f"Merged spellings of a class: read {some(merged, 10)}.")
    if slips := _likely_slips({names[key]: group.total() for key, group in groups.items()}):
        findings.notes.append(f"Kept as classes of their own, but perhaps typos: {some(slips)}.")
    if all(re.fullmatch(r"-?\d{1,18}", key) for key in names):
        return tuple(names[key] for key in sorted(names, key=int))
    return tuple(names[key] for key in sorted(names))


def _likely_slips(counts: Mapping[str, int]) -> list[str]:
    """Rare classes that are spelled nearly like a common one. C and C++ show why none is merged."""
    if len(counts) > 200:
        return []
    slips = []
    for name, count in counts.items():
        common = {fold(each): each for each, other in counts.items() if other >= 5 * count}
        if count <= 3 and not re.search(r"\d", name):
            close = get_close_matches(fold(name), common, 1, 0.8)
            slips += [f"{name!r} (for {common[each]!r}?)" for each in close]
    return slips
