import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lnltk.artifacts import Annotation, Kind


def test_each_row_keeps_its_kind():
    sets = Annotation.from_candidates(np.array([[1, 0, 0], [0, 1, 1], [0, 0, 0]]))
    votes = Annotation.from_votes(np.array([[2, 0, 0], [-1, 2, 1]]), 3, ["a", "b", "c"])
    both = Annotation.concatenate([sets, votes])
    assert both.kinds.tolist() == [Kind.LABEL, Kind.CANDIDATES, Kind.BLANK, Kind.VOTES, Kind.VOTES]
    assert both.matrix().tolist() == [[1, 0, 0], [0, 1, 1], [0, 0, 0], [2, 0, 1], [0, 1, 1]]
    assert both.labels().tolist() == [0, -1, -1, 0, 2]
    assert both.agrees(np.array([0, 2, 0, 2, 2])).tolist() == [True, True, False, False, True]
    assert both.annotators[both.rows == 4].tolist() == [1, 2]


@given(st.integers(0, 999))
def test_taking_rows_takes_their_marks(seed):
    rng = np.random.default_rng(seed)
    votes, rows = rng.integers(-1, 4, (20, 3)), rng.permutation(20)[:12]
    taken, direct = (
        Annotation.from_votes(votes, 4).take(rows),
        Annotation.from_votes(votes[rows], 4),
    )
    assert np.array_equal(taken.matrix(), direct.matrix())
    assert np.array_equal(taken.annotators, direct.annotators)
