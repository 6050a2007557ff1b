"""A fixed-point einsum: the ordinary nest on integers, and a step that finishes each total.

It runs in two halves, because the peak is read from the totals in between. The second half takes
its shift and its seed as operands, so that changing them costs no compile.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.call.signature import Signature, plan_einsum, warn
from tensorlab.common.errors import TensorlabError
from tensorlab.fixed.arithmetic import (
    INT,
    FixedCall,
    FixedPlan,
    Summing,
    added,
    check_drop,
    finished,
    terms_per_cell,
    width,
)
from tensorlab.fixed.array import Fixed, Unrounded
from tensorlab.fixed.format import Format, check_format, places, seed_for
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest
from tensorlab.ir.program import Program
from tensorlab.runtime.plan_cache import cached


def contract(
    spec: str,
    *operands: Fixed,
    result: Format | None = None,
    shift: int = 0,
    rounding: str = "nearest",
    accumulator: Format | None = None,
    seed: int | None = None,
    add_to: Fixed | None = None,
    backend: str = "auto",
    sizes: Mapping[str, int] | None = None,
    **unknown: Any,
) -> Fixed:
    """Any spec, on Fixed operands. Each cell is `sum / 2**shift`, rounded into `result`.

    `rounding` and `seed` are as in `quantize`. The sum is exact, unless an `accumulator` format
    narrows it after every product. `add_to` gains the rounded result, and is returned. `backend`
    and `sizes` are as in `tl.einsum`. The result's `peak` is its largest value before rounding.
    """
    if unknown:
        raise TensorlabError(f"A fixed-point einsum has no option {min(unknown)}=.")
    check_operands(operands)
    if add_to is not None:
        check_operands([add_to], "add_to")
        result = result or add_to.format
    check_format("result", result)
    assert result is not None
    if accumulator is not None:
        check_format("accumulator", accumulator)
    shift, seed = places(shift, "shift"), seed_for(rounding, seed)

    options, formats = Options(backend=backend, sizes=sizes), tuple(x.format for x in operands)
    exact = plan_einsum(spec, options, [Signature(x.shape, INT) for x in operands])
    warn(exact.warnings)
    summing = Summing(formats, accumulator, "nearest" if rounding == "stochastic" else rounding)
    plan = cached(planned, exact, summing)
    old = add_to and Fixed.of(add_to.raw, add_to.format)
    call = FixedCall(
        plan,
        tuple(x.raw for x in operands),
        result,
        shift,
        rounding,
        seed,
        old and old.format,
        old and old.raw,
    )
    check_drop(call.drop, plan.largest)
    if old is not None:
        _check_target(old, result, plan.plan.program.result.shape)

    totals: Any = plan.plan.run(call.operands)
    finish = cached(finishing, totals.size, result, rounding, old and old.format, backend)
    scalars = [np.array(call.drop, INT), np.array(seed, INT)]
    raw: Any = finish.run([totals.ravel(), *scalars, *([old.raw.ravel()] if old else [])])

    unrounded = Unrounded(totals, summing.frac + shift, result, rounding, seed)
    made = add_to or Fixed.of(raw, result)
    made.hold(raw.reshape(totals.shape), made.format, unrounded).call = call
    return made


def check_operands(operands: Sequence[Any], name: str = "An operand") -> None:
    if not operands:
        raise TensorlabError("A fixed-point einsum needs operands.")
    for operand in operands:
        if not isinstance(operand, Fixed):
            raise TensorlabError(
                f"{name} is {type(operand).__name__}, which has no format. "
                "Give it one with tl.fixed.quantize(x, format)."
            )


def _check_target(target: Fixed, result: Format, shape: tuple[int, ...]) -> None:
    if target.shape != shape:
        raise TensorlabError(f"add_to has shape {target.shape}, but the result has {shape}.")
    finer = target.format.frac - result.frac
    if finer < 0:
        raise TensorlabError(
            f"add_to is {target.format}, which has no place for the lowest bits of a {result} "
            "result. Leave result out, and it is rounded to the format of add_to."
        )
    if (bits := width((result.limit << finer) + target.format.limit)) > 64:
        raise TensorlabError(f"Adding {result} to {target.format} needs {bits} bits, of 64.")


def planned(exact: Plan, summing: Summing) -> FixedPlan:
    binding = exact.binding
    assert binding is not None
    program = summing.program(binding)
    (nest,) = program.stages
    summing.check_width(nest)
    plan = Plan(Program(program.inputs, (summing.totals(nest),)), exact.options)
    return FixedPlan(binding, summing, plan, terms_per_cell(nest), summing.largest_total(nest))


def finishing(
    cells: int, result: Format, rounding: str, target: Format | None, backend: str
) -> Plan:
    cell = Index.of("cell")
    total, old, new = (Access(Buffer(x, (cells,), INT), (cell,)) for x in ("totals", "old", "new"))
    drop, seed = (Access(Buffer(name, (), INT), ()) for name in ("drop", "seed"))
    value, reads = finished(total, result, rounding, drop, seed, cell), [total, drop, seed]
    if target is not None:
        value, reads = added(old, target, value, result), [*reads, old]
    nest = Nest((Loop("cell", cells),), new, value)
    return Plan(Program(tuple(x.buffer for x in reads), (nest,)), Options(backend=backend))
