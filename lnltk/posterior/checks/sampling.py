"""Which rows to check next: sampling without replacement, with unequal probabilities."""

import numpy as np

# At least this share of the probability is spread evenly. No row's probability is then 0, so
# errors that the posterior cannot see are measured too.
UNIFORM_SHARE = 0.3


def draw(
    doubt: np.ndarray,
    is_open: np.ndarray,
    count: int,
    rng: np.random.Generator,
    found_wrong: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw up to `count` of the open rows, one after another, favouring the uncertain ones.

    `doubt` (N,) is the probability that a row's likeliest class is not its true one. `found_wrong`
    says of each check so far whether its label was wrong. Returns the rows in turn, and for each,
    one over the probability that it had at its turn.
    """
    rows = np.flatnonzero(is_open)
    if not len(rows):
        return rows, np.empty(0)
    seen = doubt[rows].astype(np.float64) + 1e-12
    # The posterior cannot see consistent mistakes until checks have found some. So draws are nearly
    # even at first, which measures best, and stay so while the labels may yet prove to be clean.
    unseen = 1 / (len(found_wrong) + 1) if found_wrong is not None and found_wrong.any() else 0.5
    uneven = (1 - UNIFORM_SHARE) * seen.mean() / (seen.mean() + unseen)
    sizes = 1 - uneven + uneven * np.square(seen) / np.square(seen).mean()
    # Sorting exponential variables with these rates gives the order of successive draws.
    order = np.argsort(rng.exponential(size=len(doubt))[rows] / sizes, kind="stable")
    remaining = np.cumsum(sizes[order][::-1])[::-1]
    return rows[order[:count]], (remaining / sizes[order])[:count]
