"""Operations that Numba cannot be asked for in plain Python, written as LLVM instructions."""

from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core.base import BaseContext as Target
from numba.core.types import Type
from numba.core.typing import Signature
from numba.cuda import extending

from tensorlab.codegen.cuda.geometry import VECTOR

Values = Sequence[Value]
Typed = tuple[Signature, Callable[..., Value]]
intrinsic: Callable[[Callable[..., Typed]], object] = extending.intrinsic
WORD = ir.IntType(32)


@intrinsic
def divmod32(typing: object, number: Type, divisor: Type) -> Typed:
    """Numba's own divmod is signed and 64 bits wide, and takes several times as long."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        top, bottom = (builder.trunc(arg, WORD) for arg in args)
        both = builder.udiv(top, bottom), builder.urem(top, bottom)
        wide = [builder.zext(value, ir.IntType(64)) for value in both]
        return context.make_tuple(builder, signature.return_type, wide)

    return types.UniTuple(types.int64, 2)(types.int64, types.int64), emit


def pointer_at(
    context: Target, builder: IRBuilder, kind: types.Array | types.CPointer, array: Value, at: Value
) -> Value:
    is_pointer = isinstance(kind, types.CPointer)
    first = array if is_pointer else context.make_array(kind)(context, builder, array).data
    return builder.gep(first, [at], inbounds=True)


def _copying(count: int) -> object:
    """Copy this many cells as one vector, which is aligned to its size or to 16 bytes."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        cell = context.get_data_type(signature.args[0].dtype)
        vector = ir.VectorType(cell, count).as_pointer()
        align = min(16, count * context.get_abi_sizeof(cell))
        to, start = (
            pointer_at(context, builder, signature.args[n], *args[n : n + 2]) for n in (0, 2)
        )
        cells = builder.load(builder.bitcast(start, vector), align=align)
        builder.store(cells, builder.bitcast(to, vector), align=align)
        return context.get_dummy_value()

    def typed(typing: object, target: Type, to: Type, source: Type, start: Type) -> Typed:
        return types.void(target, types.int64, source, types.int64), emit

    return intrinsic(typed)


copy2, copy4 = _copying(2), _copying(VECTOR)


@intrinsic
def unroll(typing: object) -> Typed:
    """As the last statement of a loop, what `#pragma unroll` is before one in CUDA C."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        def jump_back(
            header: ir.Block,
        ) -> Value:  # LLVM wants the hint on the jump, which comes next
            del builder.branch
            hint = builder.module.add_metadata(["llvm.loop.unroll.full"])
            loop = builder.module.add_metadata([hint, builder.block.name])
            loop.operands = (loop, hint)  # a loop's node names itself first
            jump = builder.branch(header)
            jump.set_metadata("llvm.loop", loop)
            return jump

        builder.branch = jump_back
        return context.get_dummy_value()

    return types.void(), emit


# These two are those of codegen/halves.py. Numba compiles its `view` only where there is a GPU.
def from_bfloat16(typing: object, bits: Type) -> Typed:
    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return builder.bitcast(builder.shl(builder.zext(args[0], WORD), WORD(16)), ir.FloatType())

    return types.float32(types.uint16), emit


def to_bfloat16(typing: object, value: Type) -> Typed:
    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        bits, is_nan = builder.bitcast(args[0], WORD), builder.fcmp_unordered("uno", *args, *args)
        odd = builder.and_(builder.lshr(bits, WORD(16)), WORD(1))
        rounded = builder.add(builder.add(bits, WORD(0x7FFF)), odd)
        chosen = builder.select(is_nan, builder.or_(bits, WORD(1 << 22)), rounded)
        return builder.trunc(builder.lshr(chosen, WORD(16)), ir.IntType(16))

    return types.uint16(types.float32), emit
