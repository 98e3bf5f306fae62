"""An audit with the decisions so far: everything that the result and the files are made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from lnltk.artifacts import Checkpoint
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.decisions.export import ReviewTable
from lnltk.auditing.decisions.importing import import_review
from lnltk.auditing.decisions.migrations import upgraded
from lnltk.auditing.decisions.review_file import ReviewFile
from lnltk.auditing.decisions.store import DecisionStore
from lnltk.auditing.findings.assessment import Assessment
from lnltk.auditing.findings.ranking import ranking
from lnltk.auditing.findings.verdict import Verdict
from lnltk.auditing.rounds import assess, draw_next
from lnltk.auditing.unchecked import UncheckedAudit
from lnltk.errors import InputError
from lnltk.labels.metrics import mask_metrics
from lnltk.sources.findings import counted
from lnltk.wording import flag

if TYPE_CHECKING:
    from lnltk.auditing.model.accuracy import ModelAccuracy
    from lnltk.auditing.model.trained import TrainedModel

_HELD_OUT_FIGURES = ("rows", "flagged", "estimated_noise_rate", "visible_noise_rate", "trustworthy")


@dataclass(frozen=True, eq=False)
class ReviewedAudit:
    """What is costly is computed when it is first asked for."""

    unchecked: UncheckedAudit
    store: DecisionStore  # not to be changed; a later round works on a copy
    assessments: list[Assessment]  # of the training rows and, if judged too, the held-out ones
    set_aside: int  # decisions that lost their row on the way into this audit

    @classmethod
    def of(cls, unchecked: UncheckedAudit, store: DecisionStore, set_aside: int = 0) -> Self:
        """Learn from the store's decisions, and add to it the draws that are to be checked next."""
        store.limit_pending(unchecked.batch)
        assessments = assess(unchecked.rows, unchecked.masks, store.state)
        draw_next(store, assessments[0], unchecked.batch)
        return cls(unchecked, store, assessments, set_aside)

    @property
    def training(self) -> Assessment:
        return self.assessments[0]

    @cached_property
    def trained(self) -> "TrainedModel | None":
        """None unless there is an encoder to tune, or enough checks to measure the model."""
        unchecked, measures = self.unchecked, self.training.has_enough_draws
        if not (unchecked.fine_tunes or (unchecked.has_model and measures)):
            return None
        from lnltk.auditing.model.cross_fitting import CrossFit  # imports torch
        from lnltk.auditing.model.trained import TrainedModel

        return TrainedModel(CrossFit(unchecked, self.store.state), self.training.mask, measures)

    @cached_property
    def model(self) -> Checkpoint | None:
        return self.trained.checkpoint if self.trained else self.unchecked.model(self.training.mask)

    @property
    def accuracy(self) -> "ModelAccuracy | None":
        return self.trained.accuracy if self.trained else None

    @cached_property
    def table(self) -> ReviewTable:
        return ReviewTable(ranking(self.unchecked.rows, self.assessments), self.store)

    @cached_property
    def summary(self) -> dict[str, Any]:
        scores = self._model_figures() | self._flag_scores()
        return summary_of(self.assessments, scores, self.store.state, self.set_aside)

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict.of(self.training, self.summary, self.store.state)

    def _model_figures(self) -> dict[str, Any]:
        unchecked, accuracy = self.unchecked, self.accuracy
        overall, by_class = (accuracy.overall, accuracy.by_class) if accuracy else (None, {})
        figures: dict[str, Any] = {
            "model_accuracy": overall and overall.estimate,
            "model_accuracy_low": overall and overall.low,
            "model_accuracy_high": overall and overall.high,
            "model_accuracy_by_class": {name: vars(each) for name, each in by_class.items()},
        }
        figures |= self.trained.figures() if self.trained else {}
        if unchecked.rows.is_held_out.any() and (model := self.model):
            from lnltk.auditing.model.held_out_scores import held_out_scores  # imports torch

            embedded = self.trained.embedded if self.trained else unchecked.embedded
            figures |= held_out_scores(
                model, embedded, unchecked.rows, self.store.state, unchecked.device
            )
        return figures

    def _flag_scores(self) -> dict[str, Any]:
        """The flags against any true labels."""
        dataset = self.unchecked.embedded
        if (truth := dataset.train_truth) is None:
            return {}
        return mask_metrics(vars(self.training.mask), dataset.train_annotation, truth)


def summary_of(
    assessments: list[Assessment], scores: dict[str, Any], state: ReviewState, set_aside: int
) -> dict[str, Any]:
    """`scores` are the model's."""
    summary = assessments[0].summary() | scores
    for held_out in (each.summary() for each in assessments[1:]):
        summary |= {f"held_out_{key}": held_out[key] for key in _HELD_OUT_FIGURES}
        summary["checked"] += held_out["checked"]
    return summary | {
        "decisions_kept": len(state.decisions),
        "decisions_set_aside": set_aside,
        "swept": len(state.decisions) - len(state.examined),
    }


def add_review(store: DecisionStore, file: ReviewFile) -> list[str]:
    """Merge in a review that was given by name, and return the notes on it."""
    imported = import_review(store, upgraded(file, store, is_of_these_labels=False))
    imported.findings.stop_if_problems()
    if imported.unmatched:
        raise InputError(
            f"{file.name} has {counted(imported.unmatched, 'decision')} on rows that this source "
            "lacks. Give the review of these rows, with `fingerprint` as it was."
        )
    return imported.findings.notes


def new_class_notes(store: DecisionStore) -> list[str]:
    """Most new classes are slips, which `apply` would refuse only later."""
    names, problems = store.review.names, []
    for row, decision in store.state.decisions.items():
        try:
            names.refuse_new(names.current(decision.meant))
        except ValueError as problem:
            problems.append(f"id {store.rows.present.ids[row]}: {problem}")
    more = f" The same goes for {len(problems) - 1:,} more." * (len(problems) > 1)
    return [
        f"Without {flag('new_classes', True)}, `apply` will refuse {each}{more}"
        for each in problems[:1]
    ]
