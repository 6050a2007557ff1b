"""`tl.lift`, and the Explanation that it returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from tensorlab.api.explanation import Explanation, callers_variables
from tensorlab.call.lifted import Lifting, Place
from tensorlab.call.operation import Computed, Operand
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.all_values import AllValues
from tensorlab.explain.backward import operand_name
from tensorlab.explain.values import MAX_TERMS
from tensorlab.lift.lifting import lifted, lifted_code

MOST_TERMS = 500_000_000  # about ten seconds in NumPy


def lift(function: Callable[..., object] | str, /, *arguments: Any, **keywords: Any) -> Lifted:
    """The program of index notation that `function(*arguments, **keywords)` computes.

    >>> tl.lift(lambda a, b: (a[:, None] * b).sum(-1), (2, 3), (4, 3)).spellings["letters"]
    'id,jd->ij'

    The function is NumPy or PyTorch code, plain loops, or a `torch.nn.Module`. It runs once, on
    arrays with no values, so `meta` tensors will do. If no argument is an array, each tuple is a
    shape. Neither the arguments nor the module change.

    A string is Python, and is run too. It sees your variables and the keywords, and changes none of
    your arrays. Sizes and indexed arrays that nothing defines are made up.

    The program is for these shapes, and for the Python numbers that were passed. Of several
    results, it gives the first. It computes in its widest float, and in float32 where the code is
    given half precision. A cast down to half precision is refused, because a program cannot round.
    So is a write to a reshape that may be a copy. Of a `torch.autograd.Function`, only the forward
    pass is lifted. `torch.vmap` and `tl.einsum` are lifted too.

    In the lines a NaN wins every max and min, while Python's own can pass over it. There is a
    warning if an argument holds one.

    Loops are read from the function's source, which files, notebooks and the REPL all have. Without
    it, as after `exec`, they really run, and an array from `np.zeros` cannot be written to.

    - `range`, `enumerate`, `zip`, `itertools.product`, `np.ndindex` and an array's rows give
      labels.
    - `+=`, `*=`, `m = max(m, x)` and `if x > best: best, at = x, k` give reductions.
    - `if`, `continue` and `range(i + 1)` give `where`.
    - `append` and comprehensions give an axis.
    - `x = f(x)` on a whole array, and `layers[n]`, give lines for each turn, up to 128 turns.
    - Reading a running total, or a slice such as `x[:i]`, is an error that names the line.
    """
    if not callable(function) and (arguments or not isinstance(function, str)):
        raise TensorlabError(
            "tl.lift takes a function or a module and its arguments, or else code and its "
            "variables, as in tl.lift('a @ b', a=(2, 3), b=(3, 4))."
        )
    try:
        if callable(function):
            return Lifted(lifted(function, arguments, keywords))
        return Lifted(lifted_code(function, callers_variables(), keywords))
    except TensorlabError as error:
        raise error.at_the_call() from error.__cause__


class Lifted(Explanation):
    """What `tl.lift` gives: a `tl.Explanation` that also knows the code that it came from."""

    @property
    def _lifting(self) -> Lifting:
        assert self.operation.lifted is not None
        return self.operation.lifted

    @property
    def spec(self) -> str | None:
        """The program. None if a step is opaque, since the lines then say only part of it."""
        return None if self._lifting.opaque else super().spec

    @property
    def places(self) -> tuple[Place | None, ...]:
        """For each line, the file and the line of Python that it comes from."""
        return self._lifting.places

    @property
    def einsum(self) -> str | None:
        """NumPy code that calls `np.einsum`, if the lines multiply out to a product or a few."""
        return self._lifting.einsum

    @cached_property
    def _values(self) -> AllValues:
        return AllValues(self.operation, MOST_TERMS)

    def __getitem__(self, line: str | int) -> Explanation:
        """One line. Deep in a model, all the lines are computed once, to show what it reads."""
        own = self.operation.line(line)
        pairs = zip(own.program.inputs, own.operands, strict=True)
        operands = (self._values.arrays.get(buffer, x) if _is_far(x) else x for buffer, x in pairs)
        return Explanation(replace(own, operands=tuple(operands)))

    def grad(self, operand: int | str = 0, cotangent: object = None) -> Explanation:
        hidden = self._lifting.hidden
        name = operand if operand in hidden else operand_name(self.operation, operand)
        if name in hidden:
            raise TensorlabError(
                f"{name} leads to the result through an opaque step, or a backward that the code "
                "defines, so no program is its gradient."
            )
        return super().grad(operand, cotangent)


def _is_far(operand: Operand) -> bool:
    """Whether it comes from real values, by more work than a picture would do for it."""
    real = isinstance(operand, Computed) and not operand.origin.values
    return isinstance(operand, Computed) and real and operand.operation.program.terms > MAX_TERMS
