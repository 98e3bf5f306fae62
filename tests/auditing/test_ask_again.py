"""Answers that contradict all the evidence are asked for again, and the replies are kept."""

import numpy as np
import pytest

from lnltk import audit
from lnltk.auditing.decisions.folder import DecisionFolder
from tests.tables import read_text

pytestmark = pytest.mark.usefixtures("brief_training", "quick_posterior")


@pytest.fixture(scope="module")
def careless():
    """After 60 answers on right labels, of which every sixth is a slip."""
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 600)
    result = audit(rng.normal(size=(600, 4)) + 4 * truth[:, None], truth, batch=60)
    slips = result.next_rows[::6]
    answers = {row: truth[row] ^ (row in slips) for row in result.next_rows}
    return result.learn(answers), truth, slips


def test_second_answers_mend_the_rate_but_the_upper_bound_follows_the_answers(careless):
    result, truth, slips = careless
    assert len(result.ask_again) == 3
    assert set(result.ask_again) <= set(slips)
    assert result.review.loc[result.ask_again, "reason"].str.contains("look again").all()
    asked = result.ask_again
    mended = result.learn({row: truth[row] for row in asked})
    assert set(mended.ask_again) <= set(slips) - set(asked)
    assert mended.ask_again
    assert (
        mended.summary["estimated_noise_rate"] < 0.04 < 7 / 60 < mended.summary["noise_rate_high"]
    )
    assert any("look like slips" in each for each in mended.verdict.details)


def test_a_person_who_stands_by_their_answers_is_believed_and_not_asked_more(careless):
    result, truth, _ = careless
    assert result.noise_rate.estimate == pytest.approx(1 / 6, abs=0.03)
    confirmed = result.learn({row: 1 - truth[row] for row in result.ask_again})
    assert confirmed.ask_again == []
    assert confirmed.summary["estimated_noise_rate"] == pytest.approx(1 / 6, abs=0.03)


def test_replies_in_a_spreadsheet_and_from_python_reach_the_store(careless, tmp_path):
    result, truth, _ = careless
    (stands, changes, in_python), folder = result.ask_again, tmp_path / "out"
    result.save(folder)
    review = read_text(folder / "review.csv").set_index("id", drop=False)
    review.loc[str(stands), "decision"] = "accept"
    review.loc[str(changes), "decision"] = "keep"
    review.to_csv(folder / "review.csv", index=False)
    saved = result.learn({in_python: 1 - truth[in_python]}).save(folder)
    assert not set(saved.ask_again) & set(result.ask_again)
    decisions = DecisionFolder(folder).database.load().state.decisions
    replies = {row: each for row, each in decisions.items() if each.is_confirmed}
    assert {row: (each.first_answer, each.meant) for row, each in replies.items()} == {
        row: ((str(1 - truth[row]),), (str(truth[row] ^ (row != changes)),))
        for row in result.ask_again
    }


def test_answers_that_are_only_written_down_again_are_no_replies(careless):
    result, truth, slips = careless
    review = result.review.copy()
    review.loc[review["p_wrong"] > 0.9, "decision"] = "accept"
    assert result.learn(review).ask_again == result.ask_again
    checked = review.index[review["reason"].str.contains("checked")]
    so_far = {row: truth[row] ^ (row in slips) for row in [*checked, result.next_rows[0]]}
    assert len(result.learn(so_far).ask_again) == len(result.ask_again)
    # Without a new row, the answers can only be passed again for the sake of the replies.
    del so_far[result.next_rows[0]]
    assert result.learn(so_far).ask_again == []


def test_a_reply_that_is_given_again_stays_one(careless):
    result, truth, _ = careless
    replies = {row: 1 - truth[row] for row in result.ask_again}
    confirmed = result.learn(replies)
    assert confirmed.learn(replies).ask_again == []
    review = confirmed.review.copy()
    review.loc[result.ask_again[0], "decision"] = "keep"
    decision = confirmed.learn(review)._audit.store.state.decisions[result.ask_again[0]]
    assert decision.first_answer not in (None, decision.meant)


def test_slips_are_spoken_of_only_once_a_second_answer_differs(careless):
    result, truth, _ = careless
    assert "slips" not in str(result)
    changed = result.learn({row: truth[row] for row in result.ask_again})
    assert "If every answer is right, the rate is about 1" in str(changed)
    assert "Both figures take every answer as right" in str(changed)
