"""Row-wise maths on (N, K) tensors, without temporaries of that size."""

from collections.abc import Callable

from torch import Tensor

_CHUNK_VALUES = 2**22


def by_rows(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """`function(*tensors)`, for a function that treats each row on its own."""
    step = max(1, _CHUNK_VALUES // tensors[0].shape[1])
    first = function(*(each[:step] for each in tensors))
    if len(tensors[0]) <= step:
        return first
    result = first.new_empty(len(tensors[0]), *first.shape[1:])
    result[:step] = first
    for start in range(step, len(result), step):
        result[start : start + step] = function(*(each[start : start + step] for each in tensors))
    return result
