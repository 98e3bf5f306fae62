"""The few settings that several parts share. The others sit beside the code that reads them."""

SMALL_ROWS = 5000  # up to this many, slow methods are affordable; beyond it, they get a sample
MOST_CHEAP_CLASSES = 500  # beyond this many, the slower predictors are left out
NEIGHBOUR_COUNTS = (7, 20)  # the nearest-neighbour predictor tries both
EMBEDDING_COLUMNS = 64  # this many continuous features, other than a table's numbers, are one
LEAST_SIGNAL = 8.0  # nats of log likelihood; what chance alone gains stays under this
LEAST_CLASS_ROWS = 5  # a class with fewer independent rows is too small to judge


def ramp(value: float, between: tuple[float, float]) -> float:
    """Rises from 0 at the first of two limits to 1 at the second.

    A ramp stands in for a threshold, so that no result hangs on which side a seed happens to fall.
    """
    zero_at, one_at = between
    return min(1.0, max(0.0, (value - zero_at) / (one_at - zero_at)))
