"""The arguments of a call become an Operation: a spec or a program, bound to its operands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.call.operation import Operand, Operation
from tensorlab.call.options import DEFAULTS, Options
from tensorlab.call.stand_ins import Example, suitable_values
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import (
    bfloat16,
    gives_bfloat16,
    is_bfloat16,
    planned_as,
    promote,
    with_weak_scalars,
)
from tensorlab.notation.bind import Binding
from tensorlab.notation.limits import MAX_AXES
from tensorlab.notation.parse import read, read_alone, readings
from tensorlab.notation.program.listing import (
    bind_program,
    check_count,
    is_program,
    keeps_dtype,
    missing_input,
    parsed,
    repairs_tried,
)
from tensorlab.notation.program.made_up import made_up_shapes
from tensorlab.notation.spec import Rows, Shape, checked_shape
from tensorlab.runtime.arrays import as_operand, is_tensor
from tensorlab.runtime.interop import (
    is_a,
    is_narrow_float,
    refuse_torch_extras,
    require_values,
    why_no_values,
)


def bind_call(
    spec: str,
    given: Sequence[Any],
    options: Options,
    names: Sequence[str | None] = (),
    rows: Sequence[Rows] = (),
    repairs: bool = True,
) -> Operation:
    """Read a call. An operand is an array, a Tensor, an Example, or a tuple, which is a shape.

    With no operands, small ones are made up. `names` are for the operands and then the result.
    Those, and the operands' `rows`, are by default the Tensors' own. Without `repairs`,
    an error comes sooner, and suggests nothing.
    """
    has_tensors = any(map(is_tensor, given))
    tensors = tuple(x if is_tensor(x) else None for x in given) if has_tensors else ()
    if is_program(spec):
        tried = repairs_tried(lambda repair: _bind_lines(repair, given, options))
        with tried if repairs else nullcontext():
            return replace(_bind_lines(spec, given, options), tensors=tensors)
    if given:
        names = names or [x.name if is_tensor(x) else None for x in given]
        rows = rows or [x.row_ranks if is_tensor(x) else None for x in given]
        operands = _operands(given, options)
        shapes = list(map(Shape, (x.shape for x in operands), rows))
        with _repairs_offered(shapes, options) if repairs else nullcontext():
            binding = read(spec, shapes, options.sizes, names)
    else:
        with _repairs_offered(None, options):
            binding, shapes = read_alone(spec, options.sizes)
        options = replace(options, sizes=_open_sizes(binding) or None)
        operands = _operands([shape.sizes for shape in shapes], options)
    dtype = promote([x.dtype for x in operands], planned_as(options.dtype), options.casting)
    program = binding.program(dtype, options.reduce, options.combine)
    if (rank := len(program.result.shape)) > MAX_AXES:
        raise TensorlabError(f"An array has at most {MAX_AXES} axes, and the result needs {rank}.")
    all_shapes = (*shapes, binding.shape)
    return Operation(program, operands, options, binding, all_shapes, tensors, not given)


def _bind_lines(text: str, given: Sequence[object], options: Options) -> Operation:
    lines, made_up = parsed(text), not given
    if (options.reduce, options.combine) != (DEFAULTS.reduce, DEFAULTS.combine):
        raise TensorlabError(
            "reduce and combine are for one product. In a program, write max[k](...)."
        )
    if made_up and lines.inputs:
        given, sizes = made_up_shapes(lines, options.sizes or {})
        options = replace(options, sizes=sizes or None)
    check_count(lines, len(given))
    named = dict(zip(lines.inputs, given, strict=True))
    real = {name: _operand(x) for name, x in named.items() if not isinstance(x, tuple)}
    numbers = [x for name, x in real.items() if not keeps_dtype(lines, name, planned_as(x.dtype))]
    dtypes = with_weak_scalars([(x.shape, x.dtype) for x in numbers]) or [np.dtype(float)]
    plain = promote(dtypes, planned_as(options.dtype), options.casting if numbers else "unsafe")
    dtype = np.promote_types(plain, np.complex64) if lines.is_complex else plain
    plain = bfloat16() if gives_bfloat16([x.dtype for x in numbers], options.dtype) else plain
    operands = [
        real[name] if name in real else Example(checked_shape(x), lines.dtypes.get(name, plain))
        for name, x in named.items()
    ]
    listing = bind_program(
        lines, [(x.shape, planned_as(x.dtype)) for x in operands], dtype, options.sizes or {}
    )
    suited = (
        replace(x, cycle=suitable_values(listing.program, buffer))
        if name not in real and isinstance(x, Example)
        else x
        for name, buffer, x in zip(named, listing.inputs, operands, strict=True)
    )
    shapes = tuple(Shape(buffer.shape) for buffer in (*listing.inputs, listing.program.result))
    return Operation(
        listing.program, tuple(suited), options, None, shapes, (), made_up, typed=listing
    )


def by_name(spec: str, arrays: Mapping[str, Any]) -> list[Any]:
    """The operands of a program or a formula, in order, from a mapping that may hold more."""

    def chosen(text: str) -> list[Any]:
        if not is_program(text):
            (first, *_), known = readings(text), list(arrays)
            if first.spelling != "formula":
                raise TensorlabError("Only a formula or a program takes its operands by name.")
            if missing := [x for x in first.operands if x.name not in known]:
                raise first.error(f"There is no array {missing[0].name}.", missing[0])
            return [arrays[name] for name in first.names]
        lines = parsed(text)
        if absent := [name for name in lines.inputs if name not in arrays]:
            raise missing_input(
                lines, absent, f"There is no array {absent[0]}.", absent, [*map(str, arrays)]
            )
        return [arrays[name] for name in lines.inputs]

    with repairs_tried(lambda repair: _bind_lines(repair, chosen(repair), DEFAULTS)):
        return chosen(spec)


def is_mapping(operands: Sequence[object]) -> bool:
    """Whether the operands were given as one mapping. Some sparse arrays are mappings too."""
    return (
        len(operands) == 1
        and isinstance(operands[0], Mapping)
        and not hasattr(operands[0], "shape")
    )


@contextmanager
def _repairs_offered(shapes: Sequence[Shape] | None, options: Options) -> Iterator[None]:
    try:
        yield
    except TensorlabError as error:
        from tensorlab.notation.repair.diagnose import diagnose  # a call that works never needs it

        if all(isinstance(size, int) for shape in shapes or () for size in shape.sizes):
            diagnose(error, shapes, options.sizes)
        raise


def _operands(given: Sequence[object], options: Options) -> tuple[Operand, ...]:
    """A bare shape takes the dtype of its company, so that it changes nothing."""
    arrays = {n: _operand(x) for n, x in enumerate(given) if not isinstance(x, tuple)}
    if len(arrays) == len(given):
        return tuple(arrays.values())
    dtypes = [array.dtype for array in arrays.values()] or [np.dtype(float)]
    dtype = promote(dtypes, planned_as(options.dtype), "unsafe")
    dtype = bfloat16() if gives_bfloat16(dtypes, options.dtype) else dtype
    return tuple(
        arrays[n] if n in arrays else Example(checked_shape(x), dtype) for n, x in enumerate(given)
    )


def values_of(given: object) -> Operand:
    """For NumPy's own functions, to which bfloat16 must be float32."""
    if is_a(given, "torch", "Tensor"):
        require_values(given)
    operand = _operand(given)
    if isinstance(operand, np.ndarray) and is_bfloat16(operand.dtype):
        return operand.astype(np.float32)
    return operand


def _operand(operand: Any) -> Operand:
    if isinstance(operand, Example):
        return operand
    if isinstance(operand, str):
        raise TensorlabError(f"An operand is an array, or a shape as in (2, 3), not {operand!r}.")
    return _torch_operand(operand) if is_a(operand, "torch", "Tensor") else as_operand(operand)


def _torch_operand(tensor: Any) -> Operand:
    """To look loses no gradient. An 8-bit float counts as float32, and Apple's GPU as the host."""
    refuse_torch_extras(tensor)
    eight_bits = is_narrow_float(tensor.dtype) and not is_bfloat16(tensor.dtype)
    tensor = tensor.detach().float() if eight_bits else tensor.detach()
    if why := why_no_values(tensor):
        name = str(tensor.dtype).removeprefix("torch.")
        dtype = bfloat16() if is_bfloat16(tensor.dtype) else np.dtype(name)
        strides = tuple(stride * dtype.itemsize for stride in tensor.stride())
        return Example(tuple(tensor.shape), dtype, real_strides=strides, why=why)
    return as_operand(tensor if tensor.is_cuda else tensor.cpu())


def _open_sizes(binding: Binding) -> dict[str, int]:
    """The sizes that no plain axis gives, which a call with the same operands must be told."""
    plain = {slot.axis.index.plain for slot in binding.matched.slots}
    return {label: size for label, size in binding.sizes.items() if label not in plain}
