"""The decision store on disk: one SQLite file, which a kill leaves before or after a change."""

import io
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lnltk.artifacts.container import blocks, release
from lnltk.auditing.decisions.class_names import ClassNames, TagNames
from lnltk.auditing.decisions.column import ColumnReview, Entry, Pool
from lnltk.auditing.decisions.decision import Action, Decision, Draw, Origin, Step
from lnltk.auditing.decisions.matching import Snapshot
from lnltk.auditing.decisions.source_rows import GivenLabels
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.decisions.stored_rows import StoredRows
from lnltk.errors import InputError, RunError
from lnltk.files import create_file

_VERSION = 1
_SCHEMA = (
    "CREATE TABLE parts (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
    """CREATE TABLE decisions (
        review INTEGER, row TEXT, revision INTEGER, action TEXT, meant TEXT, given TEXT,
        origin TEXT, probability REAL, typed_over INTEGER, PRIMARY KEY (review, row, revision)
    )""",
    """CREATE TABLE draws (
        review INTEGER, row TEXT, turn INTEGER, weight REAL, given TEXT, PRIMARY KEY (review, row)
    )""",
    f"PRAGMA user_version = {_VERSION}",
)
# Only a store that the review page has written to has this table.
_STEPS = """CREATE TABLE IF NOT EXISTS steps (
    review INTEGER, place INTEGER, name TEXT, revisions TEXT, is_skip INTEGER, is_undone INTEGER,
    PRIMARY KEY (review, place)
)"""
# Nor has a store this one until someone has been asked again.
_FIRST_ANSWERS = """CREATE TABLE IF NOT EXISTS first_answers (
    review INTEGER, row TEXT, revision INTEGER, meant TEXT, PRIMARY KEY (review, row, revision)
)"""


class Database:
    """The caller holds the folder's lock.

    SQLite's own locks are off, as they are unreliable on network folders, where the folder's works.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._saved: DecisionStore | None = None  # what the file holds
        self._header_seen = b""

    @property
    def has_changed(self) -> bool:
        """Whether another process has written the file since the last `load` or `save`."""
        return self._header() != self._header_seen

    def load(self) -> DecisionStore | None:
        """None if nothing has been saved."""
        self._saved, self._header_seen = None, self._header()
        if not self.path.exists():
            return None
        try:
            with self._connection() as connection:
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version > _VERSION:
                    raise InputError(f"{self.path} is from a later lnltk. Upgrade lnltk.")
                self._saved = _read(connection) if version else None
        except InputError:
            raise
        except (sqlite3.Error, ValueError, KeyError, TypeError, EOFError) as error:
            raise InputError(
                f"{self.path} cannot be read ({error}). Restore it, or move it away to go on with "
                "the decisions that review.csv holds."
            ) from error
        return self._saved and self._saved.copy()

    def save(self, store: DecisionStore) -> None:
        """Write what has changed since the last `load` or `save`, in one transaction."""
        try:
            create_file(self.path)
            with self._connection() as connection:
                connection.execute("BEGIN")
                for statement in _SCHEMA if self._saved is None else ():
                    connection.execute(statement)
                _write(connection, store, self._saved)
                connection.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise RunError(f"{self.path}: saving the decisions failed ({error}).") from error
        self._saved, self._header_seen = store.copy(), self._header()

    def _header(self) -> bytes:
        """SQLite counts each change there, however soon it follows the last."""
        if not self.path.exists():
            return b""
        with self.path.open("rb") as file:
            return file.read(100)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.resolve().as_uri()}?mode=rw&nolock=1"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as connection:
            yield connection


def _write(
    connection: sqlite3.Connection, store: DecisionStore, saved: DecisionStore | None
) -> None:
    def put(name: str, value: bytes) -> None:
        # Rewriting an equal value would change the file's bytes.
        same = "SELECT 1 FROM parts WHERE name = ? AND value = ?"
        if not connection.execute(same, (name, value)).fetchone():
            connection.execute("REPLACE INTO parts VALUES (?, ?)", (name, value))

    put("store", json.dumps(_describe(store)).encode())
    if saved is None or saved.rows is not store.rows:
        names = set()
        for name, array in _row_arrays(store.rows):
            put(name, _as_bytes(array))
            names.add(name)
            release()
        stored = connection.execute("SELECT name FROM parts WHERE name LIKE 'rows/%'").fetchall()
        stale = [(name,) for (name,) in stored if name not in names]
        connection.executemany("DELETE FROM parts WHERE name = ?", stale)
    for place, review in enumerate(store.reviews):
        is_known = saved is not None and place < len(saved.reviews)
        before = saved.reviews[place] if saved and is_known else review.without_decisions()
        if not is_known or before.pool is not review.pool:
            put(f"pool/{place}/keys", _as_bytes(review.pool.keys))
            put(f"pool/{place}/labels", _as_bytes(review.pool.labels.places))
            put(f"pool/{place}/is_training", _as_bytes(review.pool.is_training))
        entries = [
            (f"{key:x}", entry)
            for key, history in review.history.items()
            for entry in history[len(before.history.get(key, ())) :]
        ]
        connection.executemany(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((place, row, *_entry_cells(entry)) for row, entry in entries),
        )
        for row, entry in entries:
            if entry.decision and entry.decision.is_confirmed:
                first = place, row, entry.revision, json.dumps(entry.decision.first_answer)
                connection.execute(_FIRST_ANSWERS)
                connection.execute("INSERT INTO first_answers VALUES (?, ?, ?, ?)", first)
        if review.draws != before.draws:
            connection.execute("DELETE FROM draws WHERE review = ?", (place,))
            draws = (
                (place, f"{key:x}", draw.turn, draw.weight, json.dumps(draw.given))
                for key, draw in sorted(review.draws.items())
            )
            connection.executemany("INSERT INTO draws VALUES (?, ?, ?, ?, ?)", draws)
        for at, step in enumerate(review.steps):
            if at >= len(before.steps) or step is not before.steps[at]:
                revisions = json.dumps([*step.revisions.items()])
                cells = place, at, step.name, revisions, step.is_skip, step.is_undone
                connection.execute(_STEPS)
                connection.execute("REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?)", cells)


def _describe(store: DecisionStore) -> dict[str, Any]:
    rows = store.rows
    return {
        "current": store.current,
        "export_hash": store.export_hash,
        "content_hash": rows.content_hash,
        "version": rows.version,
        "snapshots": [
            {"columns": list(each.cells), "labelling": sorted(each.labelling_columns)}
            for each in (rows.present, *rows.missing)
        ],
        "reviews": [
            {
                "columns": each.columns,
                "tags": each.tags,
                "classes": each.names.classes,
                "class_codes": each.names.codes,
                "multi_label": isinstance(each.names, TagNames),
                "labels": each.pool.labels.distinct,
                "pool_tag": each.pool_tag,
                "unexported": sorted(each.unexported),
                "is_set_aside": each.is_set_aside,
            }
            | ({"strata": sorted(each.strata.items())} if each.strata else {})
            for each in store.reviews
        ],
    }


def _row_arrays(rows: StoredRows) -> Iterator[tuple[str, np.ndarray]]:
    for place, snapshot in enumerate((rows.present, *rows.missing)):
        yield f"rows/{place}/keys", snapshot.keys
        yield f"rows/{place}/fingerprints", snapshot.fingerprints.astype("S12")
        yield f"rows/{place}/ids", _as_json(snapshot.ids)
        for column, hashes in enumerate(snapshot.cells.values()):
            yield f"rows/{place}/cells/{column}", hashes


def _as_json(ids: np.ndarray) -> np.ndarray:
    """The bytes of a JSON list. Python's strings are large, so only some are made at a time."""
    runs = (json.dumps(block.tolist())[1:-1].encode() for _, block in blocks(ids, 2**22))
    return np.frombuffer(b"[%b]" % b", ".join(runs), "u1")


def _entry_cells(entry: Entry) -> tuple[object, ...]:
    said: tuple[object, ...] = (None,) * 5
    if decision := entry.decision:
        labels = json.dumps(decision.meant), json.dumps(decision.given)
        said = decision.action.value, *labels, decision.origin.value, decision.probability
    return entry.revision, *said, entry.typed_over


def _as_bytes(array: np.ndarray) -> bytes:
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def _read(connection: sqlite3.Connection) -> DecisionStore:
    def part(name: str) -> bytes:
        found = connection.execute("SELECT name, value FROM parts WHERE name = ?", (name,))
        return dict(found)[name]

    described = json.loads(part("store"))

    def array(name: str) -> np.ndarray:
        return np.load(io.BytesIO(part(name)), allow_pickle=False)

    present, *missing = (
        Snapshot(
            array(f"rows/{place}/keys"),
            np.array(json.loads(array(f"rows/{place}/ids").tobytes()), str),
            array(f"rows/{place}/fingerprints").astype("U12"),
            {name: array(f"rows/{place}/cells/{at}") for at, name in enumerate(each["columns"])},
            frozenset(each["labelling"]),
        )
        for place, each in enumerate(described["snapshots"])
    )
    reviews = []
    for place, each in enumerate(described["reviews"]):
        labels = GivenLabels(list(map(tuple, each["labels"])), array(f"pool/{place}/labels"))
        names = (TagNames if each["multi_label"] else ClassNames)(
            each["classes"], each["class_codes"]
        )
        pool = Pool(array(f"pool/{place}/keys"), labels, array(f"pool/{place}/is_training"))
        review = ColumnReview(
            tuple(each["columns"]), tuple(each["tags"]), names, pool, each["pool_tag"]
        )
        review.unexported, review.is_set_aside = frozenset(each["unexported"]), each["is_set_aside"]
        review.strata = dict(each.get("strata", ()))
        reviews.append(review)

    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
    replies = connection.execute("SELECT * FROM first_answers") if "first_answers" in tables else ()
    first_answers = {
        (place, row, revision): _label(meant) for place, row, revision, meant in replies
    }
    entries = connection.execute("SELECT * FROM decisions ORDER BY review, row, revision")
    for place, row, revision, action, meant, given, origin, probability, typed_over in entries:
        decision = action and Decision(
            Action(action),
            _label(meant),
            _label(given),
            Origin(origin),
            probability,
            first_answers.get((place, row, revision)),
        )
        history, key = reviews[place].history, int(row, 16)
        history[key] = (*history.get(key, ()), Entry(revision, decision, typed_over))
    for place, row, turn, weight, given in connection.execute("SELECT * FROM draws"):
        reviews[place].draws[int(row, 16)] = Draw(turn, weight, _label(given))
    if "steps" in tables:
        for place, review in enumerate(reviews):
            steps = connection.execute(
                "SELECT * FROM steps WHERE review = ? ORDER BY place", (place,)
            )
            review.steps = tuple(
                Step(name, dict(json.loads(revisions)), bool(is_skip), bool(is_undone))
                for _, _, name, revisions, is_skip, is_undone in steps
            )
    rows = StoredRows(present, tuple(missing), described["content_hash"], described["version"])
    return DecisionStore(rows, reviews, described["current"], described["export_hash"])


def _label(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))
