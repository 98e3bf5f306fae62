"""What was learnt from the decisions at one time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lnltk.auditing.decisions.decision import Label, ReviewState
from lnltk.auditing.decisions.export import Ranking
from lnltk.auditing.decisions.source_rows import GivenLabels
from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.ranking import ranking
from lnltk.auditing.rounds import assess
from lnltk.auditing.server.opened import OpenedAudit


@dataclass(frozen=True, eq=False)
class Fit:
    audit: OpenedAudit
    assessments: list[Assessment]  # of the training rows and, if judged too, the held-out ones
    ranking: Ranking
    state: ReviewState  # that it learnt from

    @classmethod
    def of(cls, audit: OpenedAudit, state: ReviewState) -> Self:
        assessments = assess(audit.rows, audit.masks, state)
        return cls(audit, assessments, ranking(audit.rows, assessments), state)

    @property
    def training(self) -> Assessment:
        return self.assessments[0]

    @cached_property
    def offers(self) -> GivenLabels:
        """What accepting would make of each of the source's rows."""
        distinct, places = list[Label]([()]), np.zeros(self.ranking.row_count, np.int64)
        for each in self.assessments:
            labels = each.suggestions.labels.tolist()
            places[each.dataset.train_rows] = len(distinct) + each.suggestions.offered % len(labels)
            distinct += labels
        return GivenLabels(distinct, places)

    def judging(self, row: int) -> tuple[Assessment, int]:
        """The assessment that has this row of the source, and the row's place in it."""
        assessment = self.assessments[int(self.audit.rows.is_held_out[row])]
        return assessment, int(np.searchsorted(assessment.dataset.train_rows, row))

    def marking(self, rows: Iterable[int]) -> np.ndarray:
        """For each of the source's rows, whether it is one of these."""
        marks = np.zeros(self.ranking.row_count, bool)
        marks[list(rows)] = True
        return marks
