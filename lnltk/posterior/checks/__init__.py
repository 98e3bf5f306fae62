"""A person's checks: which rows to draw, what the answers teach, and what they measure.

`sampling` draws the rows, with known probabilities. `learning` corrects the posterior by the
answers, through `recalibration`. `measuring` gives the share of wrong labels with an interval,
through `estimates`. None of them imports torch, so that the review page starts quickly.
"""
