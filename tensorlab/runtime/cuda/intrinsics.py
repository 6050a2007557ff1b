"""Three operations that Numba cannot be asked for in plain Python, written as LLVM instructions."""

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


@intrinsic
def divmod32(typing: object, number: Type, divisor: Type) -> Typed:
    """Numba's own divmod is signed and 64 bits wide, and takes several times as long."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        top, bottom = (builder.trunc(arg, ir.IntType(32)) for arg in args)
        both = builder.udiv(top, bottom), builder.urem(top, bottom)
        wide = [builder.zext(value, ir.IntType(64)) for value in both]
        return context.make_tuple(builder, signature.return_type, wide)

    return types.UniTuple(types.int64, 2)(types.int64, types.int64), emit


@intrinsic
def copy4(typing: object, target: types.Array, to: Type, source: types.Array, start: Type) -> Typed:
    """Copy four cells that start on 16-byte boundaries, as one vector."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        def vector_at(kind: types.Array | types.CPointer, array: Value, offset: Value) -> Value:
            is_pointer = isinstance(kind, types.CPointer)
            first = array if is_pointer else context.make_array(kind)(context, builder, array).data
            vector = ir.VectorType(context.get_data_type(kind.dtype), VECTOR)
            return builder.bitcast(builder.gep(first, [offset], inbounds=True), vector.as_pointer())

        cells = builder.load(vector_at(source, args[2], args[3]), align=16)
        builder.store(cells, vector_at(target, args[0], args[1]), align=16)
        return context.get_dummy_value()

    return types.void(target, types.int64, source, types.int64), emit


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
