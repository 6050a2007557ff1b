"""`tl.find`: from an example to its spec."""

from collections.abc import Sequence

import numpy as np

from tensorlab.api.explanation import Explanation
from tensorlab.api.report import Reported
from tensorlab.call.bind_call import bind_call, values_of
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.found_specs import found_report
from tensorlab.display.model.report import Part
from tensorlab.equivalence.example import Example
from tensorlab.equivalence.finding import Findings, by_shapes, by_values
from tensorlab.notation.spec import checked_shape
from tensorlab.runtime.arrays import RemoteArray
from tensorlab.runtime.interop import epsilon_of

MOST_AXES = 24  # over all the operands
MOST_OPERANDS = 8


class Found(Reported, list[Explanation]):
    """The specs that fit, simplest first. It displays as a table, or says why it is empty."""

    def __init__(self, explanations: Sequence[Explanation], found: Findings, values: bool) -> None:
        super().__init__(explanations)
        self.more = found.more  # whether the search stopped early
        self._parts = found, [x.operation for x in self], values

    def _report(self) -> list[Part]:
        return found_report(*self._parts)


def find(*operands: object, result: object) -> Found:
    """The specs that turn these operands into this result, as Explanations, simplest first.

    >>> tl.find([[1, 2], [3, 4]], result=[4, 6])[0].spec
    'ij->j'

    Numbers may be float32, or typed to a few decimals. A tuple is a shape. If any argument is one,
    the list has every spec that fits the shapes, and displays what tells them apart.

    If no plain spec fits, it tries groups of axes, a result that repeats or is diagonal, and other
    values of `reduce` and `combine`. The list holds about 200 specs at most. Its `more` says
    whether the search stopped early, as it can for arrays that are nearly all zeros.
    """
    try:
        return _find(operands, result)
    except TensorlabError as error:
        raise error.at_the_call() from None


def _find(operands: Sequence[object], result: object) -> Found:
    if not 0 < len(operands) <= MOST_OPERANDS:
        raise TensorlabError(f"Give 1 to {MOST_OPERANDS} operands, as in tl.find(a, b, result=c).")
    given = [*operands, result]
    arrays = [_numbers(x) for x in given if not isinstance(x, tuple)]
    supply = iter(arrays)
    shapes = [checked_shape(x) if isinstance(x, tuple) else next(supply).shape for x in given]
    if sum(map(len, shapes[:-1])) > MOST_AXES:
        raise TensorlabError(f"tl.find searches at most {MOST_AXES} axes, over all the operands.")
    settings: dict[str, object] = {}
    if valued := len(arrays) == len(given) and all(x.size for x in arrays):
        if not all(np.isfinite(x).all() for x in arrays):
            raise TensorlabError("An infinity or a NaN fits too many specs. Give finite numbers.")
        dtypes = (getattr(x, "dtype", y.dtype) for x, y in zip(given, arrays, strict=True))
        with np.errstate(all="ignore"):
            found = by_values(Example.of(arrays[:-1], arrays[-1], max(map(epsilon_of, dtypes))))
        own, wanted = np.result_type(*arrays[:-1]), arrays[-1].dtype
        if own.kind in "biu" and own.itemsize < 8 and not np.can_cast(wanted, own):
            settings["dtype"] = np.promote_types(own, wanted)  # or else the sums would overflow
    else:
        found = by_shapes(shapes)
    specs = (match.spec for match in found.matches)
    calls = (bind_call(text, operands, Options.of(settings | options)) for text, options in specs)
    return Found([*map(Explanation, calls)], found, valued)


def _numbers(given: object) -> np.ndarray:
    if isinstance(values := values_of(given), RemoteArray):
        raise TensorlabError("tl.find reads the values, so give it arrays in host memory.")
    if values.dtype.kind not in "biufc":
        raise TensorlabError(f"tl.find needs numbers or a shape, not {type(given).__name__}.")
    return np.asarray(values)
