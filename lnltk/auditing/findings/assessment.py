"""A posterior mask read beside its dataset: what is said of each training row, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from lnltk.artifacts import UNKNOWN, Annotation, Dataset, Kind, Mask
from lnltk.artifacts.details import PosteriorDetails
from lnltk.auditing.decisions.decision import ReviewState
from lnltk.auditing.findings.suggestions import WORTH_A_LOOK, Suggestions
from lnltk.labels.tag_sets import joined_tags
from lnltk.posterior.ruling import claims
from lnltk.similarity.duplicates.view import Duplicates

if TYPE_CHECKING:
    from lnltk.posterior.checks.estimates import Interval
    from lnltk.posterior.checks.measuring import Measured

# A measured noise rate is shown as a figure only from this many checks on, and if this precise.
_LEAST_CHECKS, _WIDEST_INTERVAL = 20, 0.5
# Under this, the share of labels that look wrong is not shown, since it would only reassure.
_NOTABLE_VISIBLE_RATE = 0.05


def most_suspect_first(p_wrong: np.ndarray) -> np.ndarray:
    """Blanks come last."""
    return np.argsort(-p_wrong, kind="stable")


@dataclass(frozen=True, eq=False)
class Assessment:
    """Of rows that each have one true class. Arrays run over the N training rows."""

    # How the phrases in `reason` start, beside those that any row can have.
    own_reasons: ClassVar[tuple[str, ...]] = (
        *("looks like", "off topic", "blank label", "votes differ", "votes tied"),
        *("several candidates", "too few to judge"),
    )

    dataset: Dataset  # before any embedding, so that it can be shown
    mask: Mask
    duplicates: Duplicates  # these run over all the source's rows
    measured: "Measured | None"  # on drawn rows, once some are checked

    @property
    def annotation(self) -> Annotation:
        return self.dataset.train_annotation

    @property
    def details(self) -> PosteriorDetails:
        assert isinstance(self.mask.details, PosteriorDetails)
        return self.mask.details

    @property
    def trustworthy(self) -> bool:
        return self.details.trustworthy

    @property
    def noun(self) -> str:
        """What is being judged."""
        return "majority vote" if Kind.VOTES in self.annotation.present_kinds() else "label"

    @property
    def noise_rate(self) -> "Interval | None":
        """The measured one, once its interval means something."""
        return self._if_meaningful(self.measured.noise_rate if self.measured else None)

    @property
    def earlier_noise_rate(self) -> "Interval | None":
        """If rows have been added that no draws speak for yet, the same for the other rows."""
        return self._if_meaningful(self.measured.measured_rate if self.measured else None)

    def _if_meaningful(self, rate: "Interval | None") -> "Interval | None":
        if rate is None:
            return None
        return rate if self.has_enough_draws and rate.high - rate.low <= _WIDEST_INTERVAL else None

    @property
    def has_enough_draws(self) -> bool:
        least = min(_LEAST_CHECKS, int((~np.isnan(self.p_wrong)).sum()))
        return self.measured is not None and self.measured.draws >= least

    @property
    def visible_noise_rate(self) -> float | None:
        """The share of labels that look wrong from the data alone."""
        is_unlike = self.mask.provenance.settings.get("reference", {}).get("is_unlike")
        return self.details.noise_rate if self.trustworthy and not is_unlike else None

    @property
    def has_visible_noise(self) -> bool:
        return (self.visible_noise_rate or 0) >= _NOTABLE_VISIBLE_RATE

    @cached_property
    def order(self) -> np.ndarray:
        return most_suspect_first(self.p_wrong)

    @cached_property
    def checked(self) -> np.ndarray:
        checked = np.zeros(len(self.annotation), bool)
        checked[[] if self.details.checked is None else self.details.checked] = True
        return checked

    @property
    def to_ask_again(self) -> np.ndarray:
        """The source's positions of a few rows whose one answer contradicts all the evidence."""
        return self.dataset.train_rows[list(self.measured.suspect_answers if self.measured else ())]

    @cached_property
    def flagged(self) -> np.ndarray:
        return ~self.mask.reliable[0]

    @cached_property
    def p_wrong(self) -> np.ndarray:
        """NaN for blanks."""
        labels, is_blank = self._majorities, self.annotation.kinds == Kind.BLANK
        p_wrong = np.where(is_blank, np.nan, self.mask.scores[0].astype(np.float64))
        # Near 1, float32 has no digits left, but the label's own small probability has.
        own = self.details.probs[np.arange(len(labels)), labels].astype(np.float64)
        is_finer = (labels != UNKNOWN) & (abs(1 - own - p_wrong) < 1e-5) & (own < 0.5)
        return np.where(is_finer, 1 - own, p_wrong)

    @cached_property
    def off_topic_score(self) -> np.ndarray:
        return self.details.off_topic.astype(np.float64)

    @cached_property
    def off_topic(self) -> np.ndarray:
        """A person who has given the row a class knows better."""
        return self.details.is_off_topic & ~self.checked

    @cached_property
    def suggestions(self) -> Suggestions:
        given, is_judged = self._majorities, self.trustworthy & ~self.off_topic
        suggested = np.where(self.checked | is_judged, self.mask.predictions[0], given)
        classes, probs = self.dataset.classes, self.details.probs
        return Suggestions.of_classes(classes, given, suggested, probs, self._is_uncertain)

    @property
    def labels(self) -> np.ndarray:
        return self.suggestions.given

    @property
    def suggested(self) -> np.ndarray:
        return self.suggestions.suggested

    @cached_property
    def has_too_few(self) -> np.ndarray:
        """Whether a row's class has too few rows for it to be judged."""
        said, is_rare = self.annotation, self.details.too_few
        judgeable = np.bincount(said.rows, ~is_rare[said.classes], len(said))
        return (said.kinds != Kind.BLANK) & ((judgeable == 0) | np.r_[is_rare, False][self.labels])

    @cached_property
    def conflicting(self) -> np.ndarray:
        """Whether a row has a label, and a duplicate with another."""
        labelled, width = self.labels != UNKNOWN, len(self.suggestions.names)
        groups = self.duplicates.firsts[self.dataset.train_rows]
        pairs = np.unique((groups * width + self.labels)[labelled])
        distinct_labels = np.bincount(pairs // width, minlength=len(self.duplicates.firsts))
        return labelled & (distinct_labels[groups] > 1)

    def open_flags(self, state: ReviewState) -> np.ndarray:
        """Whether a row is flagged, and has no decision yet."""
        is_decided = np.zeros(len(self.dataset.ids), bool)
        is_decided[list(state.decisions)] = True
        return self.flagged & ~is_decided[self.dataset.train_rows]

    def suggestion_phrases(self, is_asked: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For `reason`: some of the asked rows, and a phrase for each of those."""
        yield is_asked, ("looks like " + self.suggestions.names)[self.suggested[is_asked]]

    def transition_matrix(self) -> np.ndarray:
        """(K, K) the probability of each given label (column) for each true class (row)."""
        if not self.checked.any():
            return self.details.transition
        # The matrix from before the checks counts as one row of each class.
        counts = self.details.probs.T @ self.annotation.matrix() + self.details.transition
        return counts / counts.sum(1, keepdims=True)

    def summary(self) -> dict[str, Any]:
        measured, classes = self.measured, self.dataset.classes
        rate, precision = measured and measured.noise_rate, measured and measured.precision
        by_class = measured.by_class if measured else {}
        return {
            "rows": len(self.labels),
            "flagged": int(self.flagged.sum()),
            "estimated_noise_rate": rate and rate.estimate,
            "visible_noise_rate": self.visible_noise_rate,
            "trustworthy": self.trustworthy,
            "classes": len(classes),
            "unlabelled": int((self.annotation.kinds == Kind.BLANK).sum()),
            "conflicting_rows": int(self.conflicting.sum()),
            "agreement": self.details.agreement,
            "chance_agreement": self.details.chance_agreement,
            "checked": int(self.checked.sum()),
            "off_topic": int(self.off_topic.sum()),
            "near_duplicates": int(self.duplicates.is_repeat.sum()),
            "leaked": int(self.duplicates.is_leaked.sum()),
            "drawn": measured.draws if measured else 0,
            "noise_rate_low": rate and rate.low,
            "noise_rate_high": rate and rate.high,
            "flag_precision": precision and precision.estimate,
            "flag_precision_low": precision and precision.low,
            "flag_precision_high": precision and precision.high,
            "noise_rate_by_class": {classes[each]: vars(by_class[each]) for each in by_class},
            "unmeasured_rows": measured and measured.unmeasured,
        }

    @cached_property
    def _majorities(self) -> np.ndarray:
        return self.annotation.labels()

    @property
    def _is_uncertain(self) -> np.ndarray:
        return (self.p_wrong >= WORTH_A_LOOK) & self.trustworthy & ~self.off_topic


class TagAssessment(Assessment):
    """Of multi-label rows, whose label is a set of tags."""

    own_reasons = ("missing tag", "wrong tag")

    @property
    def noun(self) -> str:
        return "tag set"

    @cached_property
    def suggestions(self) -> Suggestions:
        tags, given = self.dataset.classes, claims(self.annotation)
        return Suggestions.of_tags(tags, given, self.details.probs, self._is_uncertain)

    @cached_property
    def has_too_few(self) -> np.ndarray:
        return np.zeros(len(self.annotation), bool)

    @cached_property
    def tag_changes(self) -> tuple[np.ndarray, np.ndarray]:
        """(N, K) each: the tags that the suggestions add, and those that they take away."""
        given, suggested = claims(self.annotation), self.details.probs > 0.5
        return suggested & ~given, given & ~suggested

    def suggestion_phrases(self, is_asked: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start, tags in zip(self.own_reasons, self.tag_changes, strict=True):
            rows = is_asked & tags.any(1)
            yield rows, f"{start} " + joined_tags(tags[rows], self.dataset.classes)

    def transition_matrix(self) -> np.ndarray:
        """(K, 2, 2) one for each tag, in which 0 is absent and 1 present."""
        probs, given = self.details.probs, claims(self.annotation)
        counts = np.einsum("tnk,gnk->ktg", [1 - probs, probs], [~given, given]) + 1e-9 * np.eye(2)
        return counts / counts.sum(2, keepdims=True)
