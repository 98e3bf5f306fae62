"""What `estimate` returns."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True, eq=False)
class Posterior:
    """The estimate for N rows, K classes and A annotators.

    Rows that cannot be judged (those of a `too_few` class, or all of them unless `trustworthy`)
    keep their annotation as their `probs`, and are never flagged.
    """

    probs: Tensor  # (N, K) the true class, given the features and the annotation
    p_wrong: Tensor  # (N,) the label or majority vote is wrong, or the set misses; 0 for blanks
    flagged: Tensor  # (N,) bool: another class is likelier than the label, majority vote or set
    suggested: Tensor  # (N,) the likeliest class
    predicted: Tensor  # (N,) the likeliest class, out of fold, given the features alone
    evidence: Tensor  # (N, K) the log probabilities behind `predicted`
    positions: Tensor  # (N, P) the features' first principal components; P is 0 without features
    off_topic: Tensor  # (N,) from 0 to 1; a row with over a half is taken to be in no class
    noise_rate: float  # the mean p_wrong of the annotated rows that are not off topic

    transition: Tensor  # (K, K) the probability of a label or vote (column) given the truth (row)
    annotator_quality: Tensor  # (A,) the expected share of right votes

    trustworthy: bool  # whether anything predicts the annotation at all
    signal: float  # about how many standard errors above chance the predictions are
    agreement: float  # the share of annotated rows that agree with their prediction
    chance_agreement: float  # the same for always guessing the most common class
    entropy_penalty: float  # from 0 to 1: how far uncertain predictions were put down to noise
    too_few: Tensor  # (K,) bool: classes with too few independent rows to judge
    duplicate_groups: Tensor  # (N,) a number shared by identical rows
    near_copies: int  # rows that were judged without their near-duplicates
    views: tuple[Tensor, ...] = ()  # (N, any P) of an embedding, for refitting after checks
    leaking_columns: tuple[str, ...] = ()  # columns that each determine the label alone
    flagged_without: int = 0  # how many labels look wrong without those columns
