"""A source's rows, as far as the decision store needs them to tell which row is which."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

import numpy as np

from lnltk.artifacts import Annotation, Dataset, Kind, Split, spool
from lnltk.artifacts.container import blocks, release, tree_hash
from lnltk.auditing.decisions.class_names import ClassNames, TagNames
from lnltk.auditing.decisions.decision import Label
from lnltk.progress import tracked
from lnltk.sources.column_roles import FINAL_LABEL, Role
from lnltk.sources.fingerprints import fingerprints as fingerprints_of
from lnltk.sources.fingerprints import input_hashes, row_fingerprints

CellHashes = dict[str, np.ndarray]  # (N,) unsigned integers for each column

# Sources that are no tables, or hold nothing but labels, have just these two columns.
_INPUTS, _LABEL = "(inputs)", "(label)"
# In a table with more columns, half as many bits a cell still tell the rows apart.
_MOST_COLUMNS_AT_64_BITS = 16
_BLOCK_ROWS = 2**18
_PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$"


@dataclass(frozen=True, eq=False)
class GivenLabels:
    """Each row's label, majority vote, candidate set or tags."""

    distinct: list[Label]
    places: np.ndarray  # (N,) in `distinct`

    @classmethod
    def of(cls, annotation: Annotation, classes: Sequence[str]) -> Self:
        distinct: dict[Label, int] = {(name,): place for place, name in enumerate(classes)}
        blank = distinct.setdefault((), len(distinct))
        places = annotation.labels()
        places[places < 0] = blank
        in_sets = np.isin(annotation.kinds[annotation.rows], (Kind.CANDIDATES, Kind.TAGS))
        sets: dict[int, Label] = {}
        members = annotation.rows[in_sets].tolist(), annotation.classes[in_sets].tolist()
        for row, member in zip(*members, strict=True):
            sets[row] = (*sets.get(row, ()), classes[member])
        for row, label in sets.items():
            places[row] = distinct.setdefault(label, len(distinct))
        return cls(list(distinct), places.astype(np.int32))

    def __getitem__(self, row: int) -> Label:
        return self.distinct[self.places[row]]

    def mapped(self, function: Callable[[Label], Any]) -> np.ndarray:
        """(N,) objects. The function is called once for each distinct label."""
        return np.fromiter(map(function, self.distinct), object)[self.places]


@dataclass(frozen=True, eq=False)
class SourceRows:
    """Arrays run over all the source's rows."""

    ids: np.ndarray
    fingerprints: np.ndarray  # each changes with any cell of its row
    is_training: np.ndarray
    annotation: Annotation
    names: ClassNames
    label_columns: tuple[str, ...] = ()  # none unless the source is a table that holds them
    labelling_columns: frozenset[str] = frozenset()  # all that may change when a label does
    hash_cells: Callable[[], CellHashes] = dict  # gives none if the source itself is not at hand

    @classmethod
    def of(cls, dataset: Dataset, class_codes: Mapping[str, str] | None = None) -> Self:
        """`class_codes` has the value under which the source stores each class, if not its name."""
        roles = dict(dataset.preprocessing.get("roles", ()))
        stored = zip(dataset.classes, dataset.preprocessing.get("class_codes", ()), strict=False)
        names = names_of(dataset.annotation, dataset.classes, class_codes or dict(stored))
        fingerprints, columns = row_fingerprints(dataset), label_columns(roles)
        voters = (name for name, role in roles.items() if role == Role.ANNOTATOR)
        labelling = frozenset([*columns, *voters, FINAL_LABEL, _LABEL])
        hash_cells: Callable[[], CellHashes] = partial(hash_table, dataset.source_columns)
        if roles.keys() <= labelling:
            hash_cells = partial(_hash_inputs, dataset, fingerprints)
        return cls(
            dataset.ids,
            fingerprints,
            dataset.splits == Split.TRAIN,
            dataset.annotation,
            names,
            columns,
            labelling,
            hash_cells,
        )

    @cached_property
    def labels(self) -> GivenLabels:
        return GivenLabels.of(self.annotation, self.names.classes)

    @cached_property
    def content_hash(self) -> str:
        """Changes with any row, or any vote in a file of its own."""
        said = [self.annotation.rows, self.annotation.classes, self.annotation.annotators]
        return tree_hash({"rows": self.fingerprints.astype("S12"), "marks": said})


def label_columns(roles: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted(name for name, role in roles.items() if role in (Role.LABEL, Role.VOTE)))


def names_of(
    annotation: Annotation, classes: Sequence[str], class_codes: Mapping[str, str]
) -> ClassNames:
    return (TagNames if annotation.is_tags else ClassNames)(classes, class_codes)


def as_numbers(hashes: np.ndarray) -> np.ndarray:
    """Hexadecimal hashes as unsigned integers."""
    texts = chain.from_iterable(block.tolist() for _, block in blocks(hashes, 2**22))
    return np.fromiter((int(each[:16], 16) for each in texts), np.uint64)


def _hash_inputs(dataset: Dataset, fingerprints: np.ndarray) -> CellHashes:
    """Without inputs, a row is known by its probabilities, or else by its id and its votes."""
    if dataset.has_inputs:
        return {_INPUTS: input_hashes(dataset), _LABEL: as_numbers(fingerprints)}
    if dataset.probs is not None:
        inputs = fingerprints_of(map(bytes, dataset.probs))
    else:
        inputs = fingerprints_of(map(str.encode, np.char.add(dataset.ids, fingerprints)))
    return {_INPUTS: as_numbers(inputs), _LABEL: as_numbers(fingerprints)}


def hash_table(columns: Mapping[str, Any]) -> CellHashes:
    kind = np.uint64 if len(columns) <= _MOST_COLUMNS_AT_64_BITS else np.uint32
    hashes = spool.zeros((len(columns), max(map(len, columns.values()), default=0)), kind)
    for place, cells in enumerate(tracked("Hashing the columns", list(columns.values()))):
        for start in range(0, len(cells), _BLOCK_ROWS):
            block = cells[start : start + _BLOCK_ROWS]
            hashes[place, start : start + _BLOCK_ROWS] = _hash_column(block).astype(kind)
            release()
    return dict(zip(columns, hashes, strict=True))


def _hash_column(cells: Any) -> np.ndarray:
    """Numbers count by their value, since a program that adds a column may respell the others."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pandas.util import hash_array

    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowException:
        text = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
        is_number = pc.match_substring_regex(text, _PLAIN_NUMBER)
        numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    values = numbers.to_numpy(zero_copy_only=False) + 0.0
    is_text = ~(abs(values) < 2**53)  # also blanks, and ids too long for a float
    # Programs differ in a fraction's last digit or two.
    mantissas, exponents = np.frexp(np.where(is_text, 0, values))
    rounded = np.ldexp(np.round(mantissas * 2**36), exponents - 36)
    hashes = hash_array(np.where(np.floor(values) == values, values, rounded))
    if is_text.any():
        text = pc.utf8_trim_whitespace(cells.filter(is_text).cast(pa.large_string()).fill_null(""))
        encoded = text.dictionary_encode()
        distinct = hash_array(encoded.dictionary.to_numpy(zero_copy_only=False), categorize=False)
        hashes[is_text] = distinct[encoded.indices.to_numpy()]
    return hashes
