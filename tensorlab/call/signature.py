"""`plan_einsum`: an einsum is planned once for each signature, whatever its operands are."""

import sys
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorlab.call.bind_call import bind_call
from tensorlab.call.mistakes import likely_mistakes
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError, TensorlabWarning
from tensorlab.ir.dtypes import gives_bfloat16, promote
from tensorlab.ir.symbolic import Size
from tensorlab.notation.program.listing import is_program, parsed
from tensorlab.notation.spec import Rows
from tensorlab.runtime.plan_cache import cached


class Signature(NamedTuple):
    """All that a plan depends on, of an array, a Tensor, a placeholder or a fixed-point array."""

    shape: tuple[Size, ...]
    dtype: np.dtype
    rows: Rows = None
    name: str | None = None


def plan_einsum(
    spec: str, options: Options, operands: Iterable[Signature], out: np.dtype | None = None
) -> Plan:
    """`out` is the dtype of an array to fill, which takes part in promotion, as in NumPy."""
    return cached(_planned, spec, options, out, *operands)


def _planned(spec: str, options: Options, out: np.dtype | None, *operands: Signature) -> Plan:
    if not operands and not (is_program(spec) and not parsed(spec).inputs):
        raise TensorlabError("einsum needs operands. To look at a spec alone, use tl.explain.")
    options = options.checked()
    shapes, dtypes, rows, names = zip(*operands, strict=True) if operands else [()] * 4
    if out is not None and gives_bfloat16([*dtypes, out], options.dtype):
        options = replace(options, dtype="bfloat16")
    elif out is not None:
        options = replace(options, dtype=promote([*dtypes, out], options.dtype, "unsafe"))
    operation = bind_call(spec, list(map(Example, shapes, dtypes)), options, names, rows)
    return replace(operation.plan, warnings=tuple(_complaints(operation)))


def _complaints(operation: Operation) -> Iterable[str]:
    """The texts of the warnings for a call. Under `strict`, the first is raised instead."""
    assert operation.spelled
    for note in likely_mistakes(operation):
        error = TensorlabError(note.message, operation.spelled.text, note.spans)
        error.suggestions = [note.fix] if note.fix else []
        if operation.options.strict:
            raise error
        yield str(error)


def warn(texts: Iterable[str], strict: bool = False) -> None:
    """At the line that called tensorlab."""
    for text in texts:
        if strict:
            raise TensorlabError(text)
        depth = 1
        while sys._getframe(depth).f_globals.get("__name__", "").startswith("tensorlab."):
            depth += 1
        warnings.warn(text, TensorlabWarning, stacklevel=depth + 1)
