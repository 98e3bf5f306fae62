"""Random runs of decisions, audits, re-saves, kills and changes to the source, against a model.

The model is a list of rows, each holding its own decisions. Nothing can lose or move those.
"""

import os
import random
from collections import Counter
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

from lnltk import apply, audit
from lnltk.auditing.decisions.database import Database
from lnltk.auditing.server.answers import Answer, Named, answer, undo
from lnltk.auditing.server.rows import shown
from lnltk.auditing.server.session import ReviewSession
from tests.tables import read_text

CLASSES, REVIEW = ("cat", "dog", "fox"), "out/review.csv"
# A longer search: LNLTK_SEEDS=200 pytest tests/auditing/decisions/test_any_order.py
SEEDS, STEPS = int(os.environ.get("LNLTK_SEEDS", 4)), 30


class Killed(BaseException):
    pass


@dataclass(eq=False)
class Row:
    item: int  # shared by duplicates
    labels: dict
    decisions: dict = field(default_factory=dict)  # by label column: a class or "drop", and a sweep


class World:
    def __init__(self, seed, monkeypatch):
        self.random, self.monkeypatch, self.items = random.Random(seed), monkeypatch, count()
        self.names = {name: name for name in ("x0", "x1", "x2", "x3", "a", "b")}
        self.rows, self.column = [self.new_row() for _ in range(24)], "a"
        self.exports, self.removed, self.has_lost_a_twin = [], [], set()
        self.steps = count()
        self.audit()

    def new_row(self):
        item = next(self.items)
        noisy = (CLASSES[(item + (self.random.random() < 0.2)) % 3] for _ in "ab")
        return Row(item, dict(zip("ab", noisy, strict=True)))

    def frame(self):
        def cell(row, name):
            if name in row.labels:
                return row.labels[name]
            feature = int(name[1:])
            return round(
                5 * (row.item % 3 == feature) + random.Random(f"{row.item} {name}").random(), 6
            )

        cells = {
            shown: [cell(row, name) for row in self.rows] for name, shown in self.names.items()
        }
        return pd.DataFrame(cells)

    @contextmanager
    def perhaps_killed(self):
        """At any point at which something becomes lasting."""
        left = count(self.random.randrange(-8, 1))

        def stopping(real):
            def call(*arguments):
                if next(left) >= 0:
                    raise Killed
                return real(*arguments)

            return call

        with self.monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Path, "replace", stopping(Path.replace))
            patch.setattr(Database, "save", stopping(Database.save))
            yield

    def pick(self):
        position = self.random.randrange(len(self.audited))
        outcome = self.random.choice([*CLASSES, "keep", "drop"])
        return position, outcome

    def note(self, position, outcome, is_sweep=False):
        row = self.audited[position]
        meant = row.labels[self.column] if outcome == "keep" else outcome
        earlier = row.decisions.get(self.column)
        if not (is_sweep and earlier and earlier[0] == meant):
            row.decisions[self.column] = meant, is_sweep

    # The steps.
    def audit(self, **options):
        self.frame().to_csv("t.csv", index=False)
        self.result = audit("t.csv", label=self.names[self.column], out="out", batch=3, **options)
        self.audited = list(self.rows)
        self.frame().to_csv("audited.csv", index=False)
        self.exports.append((self.column, Path(REVIEW).read_bytes()))
        self.check()

    def killed_audit(self):
        self.frame().to_csv("t.csv", index=False)
        with self.perhaps_killed():
            audit("t.csv", label=self.names[self.column], out="out", batch=3)
        self.audit()

    def audit_the_other_column(self):
        self.column = "b" if self.column == "a" else "a"
        self.audit()

    def audit_the_corrected_copy(self):
        self.audit()
        for row in self.rows:
            outcome = row.decisions.get(self.column, (row.labels[self.column],))[0]
            row.labels[self.column] = outcome
        self.has_lost_a_twin |= {row.item for row in self.rows if "drop" in row.labels.values()}
        self.rows = [row for row in self.rows if "drop" not in row.labels.values()]
        assert read_text("copy.csv")[self.names[self.column]].tolist() == [
            row.labels[self.column] for row in self.rows
        ]
        self.audit()

    def decide_on_the_page(self, is_undone=False):
        (position, outcome), session = self.pick(), ReviewSession(Path("out"), None, 3)
        seen = shown(session.fit, session.store, position).for_script()
        said = (
            {"action": "relabel", "label": [outcome]} if outcome in CLASSES else {"action": outcome}
        )
        step = str(next(self.steps))
        answer(session, Answer(step=step, key=seen["key"], was=seen["was"], **said))
        if is_undone:
            undo(session, Named(step=step))
        else:
            self.note(position, outcome)

    def undo_on_the_page(self):
        self.decide_on_the_page(is_undone=True)

    def killed_page(self):
        """A decision that was never confirmed is made again."""
        state = self.random.getstate()
        with self.perhaps_killed():
            self.random.setstate(state)
            self.decide_on_the_page()
        self.random.setstate(state)
        self.decide_on_the_page()

    def decide_in_the_file(self):
        self.export()
        review = read_text(REVIEW)
        for position, outcome in dict(self.pick() for _ in range(3)).items():
            line, is_sweep = review["id"] == str(position), self.random.random() < 0.3
            row, is_cleared = self.audited[position], self.random.random() < 0.25
            if row.decisions.get(self.column, (0, False))[1]:
                is_cleared = True  # how a sweep becomes a check has its own test
            cells = ["", outcome] if outcome in CLASSES else [outcome, ""]
            cells = ["", "", ""] if is_cleared else [*cells, "x" * is_sweep]
            review.loc[line, ["decision", "new_label", "sweep"]] = cells
            if is_cleared:
                row.decisions.pop(self.column, None)
            else:
                self.note(position, outcome, is_sweep)
        self.save_as_a_spreadsheet(review)

    def decide_in_python(self):
        self.audit()
        (position, outcome), result = self.pick(), self.result
        if outcome in CLASSES:
            result = result.learn({position: outcome})
            self.note(position, outcome)
        elif self.column not in self.audited[position].decisions:
            result = result.sweep([position], outcome)
            self.note(position, outcome, is_sweep=True)
        if self.random.random() < 0.5:
            result.save("out")
        else:
            self.audit(review=result.review)

    def save_a_filtered_file(self):
        self.save_as_a_spreadsheet(read_text(REVIEW).sample(frac=0.6, random_state=1))

    def save_an_older_export(self):
        self.export()
        Path(REVIEW).write_bytes(self.random.choice(self.exports)[1])
        self.export()

    def add_a_row(self):
        is_back = self.removed and self.random.random() < 0.5
        new = self.removed.pop() if is_back else self.new_row()
        self.rows.insert(self.random.randrange(len(self.rows)), new)

    def remove_a_row(self):
        counts = Counter(row.item for row in self.rows)
        row = self.random.choice([row for row in self.rows if counts[row.item] == 1])
        self.rows.remove(row)
        self.removed += [row] * (row.item not in self.has_lost_a_twin)

    def duplicate_a_row(self):
        # A new twin of a row that lost one could just as well be that one, come back.
        row = self.random.choice([row for row in self.rows if row.item not in self.has_lost_a_twin])
        self.rows.insert(self.random.randrange(len(self.rows)), Row(row.item, deepcopy(row.labels)))

    def reorder_the_rows(self):
        self.random.shuffle(self.rows)

    def add_a_column(self):
        name = f"x{len(self.names)}"
        self.names[name] = name

    def rename_a_column(self):
        self.names[self.random.choice(list(self.names))] += "n"

    # Helpers.
    def export(self):
        ReviewSession(Path("out"), None, 3).export(even_if_typed_in=True)

    def save_as_a_spreadsheet(self, review):
        review = review.drop(
            columns=self.random.choice(["reason", "flagged", "p_wrong"]), errors="ignore"
        )
        how = self.random.choice([{}, {"encoding": "utf-8-sig"}, {"lineterminator": "\r\n"}])
        review.sample(frac=1, random_state=0).to_csv(REVIEW, index=False, **how)

    def check(self):
        """`apply` does what the model says, and the store has each decision's meaning."""
        apply("audited.csv", REVIEW, "copy.csv")
        stored = Database(Path("out/decisions.sqlite")).load().state.decisions
        found = {
            position: (each.meant[0] if each.meant else "drop", each.is_sweep)
            for position, each in stored.items()
        }
        # Rows that are equal in every cell cannot be told apart, so any order of theirs is right.
        for position, row in enumerate(self.audited):
            for other in self.audited[position:]:
                is_equal = (other.item, other.labels) == (row.item, row.labels)
                if is_equal and other.decisions.get(self.column) == found.get(position):
                    row.decisions, other.decisions = other.decisions, row.decisions
                    break
        rows = dict(enumerate(self.audited))
        expected = {
            at: row.decisions[self.column]
            for at, row in rows.items()
            if self.column in row.decisions
        }
        assert found == expected
        changed = {
            str(at): outcome.replace("drop", "")
            for at, (outcome, _) in expected.items()
            if outcome != rows[at].labels[self.column]
        }
        assert dict(read_text("copy.changes.csv")[["id", "new_label"]].values) == changed


STEP_WEIGHTS = {
    World.decide_on_the_page: 4,
    World.decide_in_the_file: 5,
    World.decide_in_python: 1,
    World.undo_on_the_page: 1,
    World.audit: 2,
    World.audit_the_other_column: 1,
    World.audit_the_corrected_copy: 1,
    World.killed_audit: 1,
    World.killed_page: 1,
    World.save_a_filtered_file: 1,
    World.save_an_older_export: 2,
    World.add_a_row: 1,
    World.remove_a_row: 1,
    World.duplicate_a_row: 2,
    World.reorder_the_rows: 1,
    World.add_a_column: 1,
    World.rename_a_column: 1,
}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_decision_is_lost_moved_or_changed(seed, monkeypatch):
    world = World(seed, monkeypatch)
    for step in world.random.choices(list(STEP_WEIGHTS), list(STEP_WEIGHTS.values()), k=STEPS):
        print(step.__name__)
        step(world)
        world.check()
    world.audit()
    world.audit_the_other_column()
