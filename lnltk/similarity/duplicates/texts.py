"""Texts that differ in case, spacing, punctuation or a few words.

MinHash signatures of the word pairs propose candidates, which are then compared word by word.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from itertools import pairwise
from zlib import crc32

import numpy as np

from lnltk.artifacts import Blobs
from lnltk.artifacts.container import release
from lnltk.progress import tracked

# Signs such as + and ) carry meaning, and so does a point within a number.
_PUNCTUATION = re.compile(
    r"""[!?;:'"`\\\u2018-\u201f\u3001\u3002]|(?<!\d)[.,]|[.,](?!\d)|(?<![\d\s])-(?!\d)|\s-\s"""
)
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[\w\u0300-\u0dff]+|\S")  # `\w` leaves out vowel signs
_LEAST_WORDS = 6  # in a shorter text, one word changes the meaning
_OWN_WORDS = 10  # an equal text of so many is a duplicate, whatever its other cells
_CHANGED_SHARE = 0.12
_STOCK_ROWS, _STOCK_SHARE = 10, 0.01
_BANDS, _BLOCK_ROWS = 16, 20_000


def alike(columns: list[Blobs], rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) a number that equal rows share, and (P, 2) rows that are nearly equal.

    `rest` (N,) is a hash of each row's other cells.
    """
    count = len(columns[0])
    letters = np.empty(count, [("letters", "V12"), ("others", np.int64)])

    def read() -> Iterator[bytes]:
        for row in tracked("Comparing the texts", range(count)):
            hashes, letters["letters"][row] = _words(
                " ".join(each[row].decode() for each in columns)
            )
            yield hashes.tobytes()
            if not row % _BLOCK_ROWS:
                release()

    packed = Blobs.pack(read())
    sizes = np.diff(packed.offsets) // 4

    def words(rows: np.ndarray) -> list[np.ndarray]:
        release()
        return [np.frombuffer(packed[row], np.uint32) for row in rows.tolist()]

    # Empty texts are no duplicates of each other.
    others = np.where(sizes >= _OWN_WORDS, 0, np.where(sizes > 0, rest, np.arange(count)))
    letters["others"] = others
    _, firsts, equal = np.unique(letters.view("V20"), return_index=True, return_inverse=True)
    rows, equal = np.sort(firsts), firsts[equal]
    rows = rows[sizes[rows] >= _LEAST_WORDS]
    stock = _stock_phrases(words(rows[:: len(rows) // _BLOCK_ROWS + 1]))
    signatures = np.empty((len(rows), 2 * _BANDS), np.uint32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        span = slice(start, start + _BLOCK_ROWS)
        signatures[span] = _min_hashes(words(rows[span]))
    found = []
    for band in signatures.view(np.uint64).T:
        order = np.lexsort((sizes[rows], rest[rows], band))
        pairs = np.column_stack([order[:-1], order[1:]])
        found.append(pairs[band[pairs[:, 0]] == band[pairs[:, 1]]])
    keys = np.unique(np.concatenate(found) @ [len(rows), 1])
    near = []
    for block in np.array_split(keys, len(keys) // _BLOCK_ROWS + 1):
        pairs = np.column_stack(np.divmod(block, max(len(rows), 1)))
        pairs = rows[pairs[(signatures[pairs[:, 0]] == signatures[pairs[:, 1]]).mean(1) > 0.3]]
        pairs = pairs[rest[pairs[:, 0]] == rest[pairs[:, 1]]]
        both = zip(words(pairs[:, 0]), words(pairs[:, 1]), strict=True)
        near.append(pairs[np.array([_hardly_differ(*each, stock) for each in both], bool)])
    return equal, np.concatenate(near)


def _words(text: str) -> tuple[np.ndarray, bytes]:
    """A hash of each word, and one of them all without their spaces."""
    plain = _PUNCTUATION.sub(" ", unicodedata.normalize("NFKC", text).casefold())
    found = list(map(str.encode, _WORD.findall(plain)))
    return np.fromiter(map(crc32, found), np.uint32, len(found)), blake2b(
        b"".join(found), digest_size=12
    ).digest()


def _pairs(words: np.ndarray) -> np.ndarray:
    return words[:-1] * np.uint32(0x9E3779B1) + words[1:]


def _stock_phrases(texts: list[np.ndarray]) -> set[int]:
    """Pairs of words that many texts have, as in a signature or a form."""
    pairs = [pair for each in texts for pair in set(_pairs(each).tolist())]
    least = max(_STOCK_ROWS, _STOCK_SHARE * len(texts))
    return {pair for pair, count in Counter(pairs).items() if count > least}


def _min_hashes(texts: list[np.ndarray]) -> np.ndarray:
    """(T, 2 * bands) MinHash signatures. Two texts share a value as often as they share a pair."""
    pairs = np.concatenate(list(map(_pairs, texts)))
    starts = np.cumsum([0, *(len(each) - 1 for each in texts[:-1])])
    factors = np.random.default_rng(0).integers(2**32, size=2 * _BANDS, dtype=np.uint32) | 1
    return np.column_stack([np.minimum.reduceat(pairs * each, starts) for each in factors])


def _hardly_differ(first: np.ndarray, second: np.ndarray, stock: set[int]) -> bool:
    """Whether few words were changed or moved, for the length without the stock phrases.

    A changed word loses itself and two word pairs, and a moved one loses only pairs.
    """
    shorter, longer = sorted((first.tolist(), second.tolist()), key=len)
    own = 1 + sum(pair not in stock for pair in _pairs(first).tolist())
    allowed = max(own >= _LEAST_WORDS, int(_CHANGED_SHARE * own))
    lost_pairs = Counter(pairwise(longer)) - Counter(pairwise(shorter))
    return (
        Counter(longer) - Counter(shorter)
    ).total() <= allowed and lost_pairs.total() <= 2 * allowed
