"""What a mask holds beside its rows' verdicts. The field names are part of the file format."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lnltk.artifacts.container import Tree


@dataclass(frozen=True)
class FittedMixture:
    """Two Gaussian components in the scores' own units, the reliable one first."""

    weights: list[float]
    means: list[float]
    variances: list[float]


@dataclass(frozen=True)
class MixtureDetails:
    """How each network's scores were divided."""

    threshold: float  # the least probability of a reliable row
    mixtures: list[FittedMixture | None]  # None for a network whose scores are all equal

    def to_tree(self) -> Tree:
        return vars(self) | {"mixtures": [vars(each) if each else {} for each in self.mixtures]}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        mixtures = [FittedMixture(**each) if each else None for each in tree["mixtures"]]
        return cls(tree["threshold"], mixtures)


@dataclass(frozen=True, eq=False, kw_only=True)
class PosteriorDetails:
    """What the posterior believes about N rows, K classes and A annotators."""

    probs: np.ndarray  # (N, K) the true class, given the features and the annotation
    predicted: np.ndarray  # (N,) the likeliest class, given the features alone
    threshold: float  # no flagged row has a lower score
    noise_rate: float
    transition: (
        np.ndarray
    )  # (K, K) the probability of a label or vote (column) given the class (row)
    annotator_quality: np.ndarray  # (A,) the expected share of right votes
    trustworthy: bool  # whether anything predicts the annotation at all
    signal: float  # standard errors above chance at which the features and probabilities do
    agreement: float  # the share of annotated rows that agree with their prediction
    chance_agreement: float  # the same for always guessing the most common class
    too_few: np.ndarray  # (K,) bool: classes with too few independent rows to judge
    duplicate_groups: np.ndarray  # (N,) a number shared by identical rows
    lean: float  # the strength of the entropy penalty, from 0 to 1
    near_copies: int  # rows that were judged without their near-duplicates
    giveaways: list[str]  # columns with target leakage: each settles the label alone
    flagged_without: int  # how many labels look wrong without those columns
    off_topic: np.ndarray  # (N,) over a half for a row of no class
    # What checks are learnt from.
    evidence: np.ndarray  # (N, K) float16 log probabilities, given the features alone
    positions: np.ndarray  # (N, P) float16 the features' first principal components
    # (N, any P) float16 more principal components, of an embedding and of each further view.
    views: list[np.ndarray] = field(default_factory=list)
    # None unless a person's checks went into `probs`.
    unchecked: np.ndarray | None = None  # (N, K) `probs` without them
    checked: np.ndarray | None = None  # the rows that have one

    @property
    def is_off_topic(self) -> np.ndarray:
        return self.off_topic > 0.5

    def to_tree(self) -> Tree:
        return {name: each for name, each in vars(self).items() if name != "views" or each}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(**tree)


Details = MixtureDetails | PosteriorDetails
