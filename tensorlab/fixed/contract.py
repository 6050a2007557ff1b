"""A fixed-point einsum: one program, which sums on integers and then finishes each total.

The shift and the seed are operands of that program, so changing them costs no compile.
"""

from collections.abc import Mapping, Sequence

from tensorlab.call.options import Options
from tensorlab.call.signature import Signature, plan_einsum, warn
from tensorlab.common.errors import TensorlabError
from tensorlab.fixed.arithmetic import (
    INT,
    Finishing,
    FixedCall,
    FixedPlan,
    Summing,
    check_drop,
    width,
)
from tensorlab.fixed.array import Fixed, Unrounded
from tensorlab.fixed.format import Format, check_format, places, seed_for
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
    **unknown: object,
) -> Fixed:
    """Compute any spec on Fixed operands. Each cell is `sum / 2**shift`, rounded into `result`.

    The operands can have different formats, whose points are lined up without any `shift`.
    `rounding` and `seed` are as in `tl.fixed.quantize`, and `backend` and `sizes` as in
    `tl.einsum`.

    The sum is exact, so one that could need more than 64 bits is refused. Only the formats and the
    sizes decide that, so new data never makes a working call fail. At most 62 low bits can be
    dropped from a total.

    With a format as `accumulator`, the total is rounded into it after every product, and to nearest
    if `rounding` is "stochastic". Terms come in C order of the summed labels, as those first appear
    in the spec. The result's `peak` does not show an overflow along the way.

    `add_to` is a Fixed that gains the rounded result, overflows by its own format, and is returned.
    Its format is the default `result`. Views that were taken earlier keep their old values.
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
    if add_to is not None:
        _check_target(add_to, result, exact.program.result.shape)
    summing = Summing(formats, accumulator, "nearest" if rounding == "stochastic" else rounding)
    finishing = Finishing(result, rounding, add_to.format if add_to else None)
    planned = cached(FixedPlan, exact, summing, finishing)
    old = add_to.raw if add_to else None
    call = FixedCall(planned, tuple(x.raw for x in operands), shift, seed, old)
    check_drop(call.drop, planned.largest)

    totals, raw = planned.plan.run(call.arrays)
    unrounded = Unrounded(totals, summing.frac + shift, result, rounding, seed)
    made = add_to or Fixed.of(raw, result)
    made.hold(raw, made.format, unrounded).call = call
    return made


def check_operands(operands: Sequence[object], name: str = "An operand") -> None:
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
