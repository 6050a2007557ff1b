"""The tensor-core kernel's instructions, as inline PTX. `codegen/cuda/fragments.py` explains them.

Like `copy4`, each takes arrays with the place at which to start. A local array whose places are
all known to the compiler lives in registers.
"""

from collections.abc import Callable, Sequence
from functools import partial

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core.base import BaseContext as Target
from numba.core.types import Type
from numba.core.typing import Signature

from tensorlab.runtime.cuda.intrinsics import WORD, Typed, Values, intrinsic, pointer_at

GLOBAL, SHARED = 1, 3  # LLVM's numbers for the two address spaces
FLOAT, ADDRESS = ir.FloatType(), ir.IntType(64)
_CONSTRAINTS = {WORD: "r", FLOAT: "f", ADDRESS: "l"}
_MMA = {"float16": "m16n8k16.row.col.f32.f16.f16.f32", "tf32": "m16n8k8.row.col.f32.tf32.tf32.f32"}
_MMA["bfloat16"] = "m16n8k16.row.col.f32.bf16.bf16.f32"


def instructions(capability: tuple[int, int]) -> dict[str, object]:
    """By the names that kernels call them. sm_75 copies at once, and has half as deep an mma."""
    old = capability < (8, 0)
    copy, waits = (_copy_now, "// {}") if old else (_cp_async, "{}")
    return {
        **{f"cp_async{size}": _fetching(partial(copy, size)) for size in (4, 8, 16)},
        **{f"mma_{kind}": _multiplying(partial(_mma, kind)) for kind in _MMA},
        **({"mma_float16": _multiplying(_mma_in_two)} if old else {}),
        "ldmatrix": _ldmatrix(""),
        "ldmatrix_trans": _ldmatrix(".trans"),
        "commit_group": _commit_group(waits.format("cp.async.commit_group;")),
        "wait_group": _wait_group(waits.format("cp.async.wait_group $0;")),
        "swap_lanes": intrinsic(_swap_lanes),
        "keep": intrinsic(_keep),
        "round_tf32": intrinsic(_round_tf32),
    }


def _asm(builder: IRBuilder, text: str, gives: Sequence[ir.Type], *args: Value) -> list[Value]:
    """`$0`, `$1` and so on are the outputs and then the arguments. It stays where it stands."""
    taken = (_CONSTRAINTS[x.type] for x in args)
    constraints = ",".join([*(f"={_CONSTRAINTS[x]}" for x in gives), *taken, "~{memory}"])
    several = len(gives) > 1
    returns = ir.LiteralStructType(gives) if several else (*gives, ir.VoidType())[0]
    kind = ir.FunctionType(returns, [x.type for x in args])
    outputs = builder.call(ir.InlineAsm(kind, text, constraints, True), args, attrs=["convergent"])
    return [builder.extract_value(outputs, n) if several else outputs for n in range(len(gives))]


def _address(builder: IRBuilder, pointer: Value, space: int) -> Value:
    inside = builder.addrspacecast(pointer, pointer.type.pointee.as_pointer(space))
    return builder.ptrtoint(inside, WORD if space == SHARED else ADDRESS)


def _cells(builder: IRBuilder, first: Value, count: int) -> list[Value]:
    return [builder.gep(first, [WORD(n)], inbounds=True) for n in range(count)]


def _pointers(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Values:
    """One for each array among the arguments, to the place that follows it."""
    arrays = zip(signature.args[::2], args[::2], args[1::2], strict=False)
    return [pointer_at(context, builder, *array) for array in arrays]


def _cp_async(size: int, builder: IRBuilder, to: Value, source: Value, inside: Value) -> None:
    """Its last argument says how many bytes to read. The others become zeros."""
    text = f"cp.async.{'cg' if size == 16 else 'ca'}.shared.global [$0], [$1], {size}, $2;"
    addresses = _address(builder, to, SHARED), _address(builder, source, GLOBAL)
    _asm(builder, text, [], *addresses, builder.select(inside, WORD(size), WORD(0)))


def _copy_now(size: int, builder: IRBuilder, to: Value, source: Value, inside: Value) -> None:
    words, before = ir.VectorType(WORD, size // 4), builder.block
    with builder.if_then(inside):
        read = builder.load(builder.bitcast(source, words.as_pointer()), align=size), builder.block
    cells = builder.phi(words)
    cells.add_incoming(*read)
    cells.add_incoming(words(None), before)
    builder.store(cells, builder.bitcast(to, words.as_pointer()), align=size)


def _fetching(copy: Callable[..., None]) -> object:
    def typed(
        typing: object, tile: Type, to: Type, array: Type, start: Type, inside: Type
    ) -> Typed:
        def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
            copy(builder, *_pointers(context, builder, signature, args), args[-1])
            return context.get_dummy_value()

        return types.void(tile, types.int64, array, types.int64, types.boolean), emit

    return intrinsic(typed)


def _commit_group(text: str) -> object:
    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        _asm(builder, text, [])
        return context.get_dummy_value()

    return intrinsic(lambda typing: (types.void(), emit))


def _wait_group(text: str) -> object:
    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        builder.asm(ir.FunctionType(ir.VoidType(), [WORD]), text, "n,~{memory}", args, True)
        return context.get_dummy_value()

    return intrinsic(lambda typing, pending: (types.void(types.int32), emit))


def _ldmatrix(trans: str) -> object:
    text = f"ldmatrix.sync.aligned.m8n8.x4{trans}.shared.b16 {{$0,$1,$2,$3}}, [$4];"

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        fragment, piece = _pointers(context, builder, signature, args)
        registers = _asm(builder, text, [WORD] * 4, _address(builder, piece, SHARED))
        for register, cell in zip(registers, _cells(builder, fragment, 4), strict=True):
            builder.store(register, cell)
        return context.get_dummy_value()

    def typed(typing: object, fragment: Type, to: Type, tile: Type, start: Type) -> Typed:
        return types.void(fragment, types.int64, tile, types.int64), emit

    return intrinsic(typed)


def _mma(kind: str, builder: IRBuilder, a: Values, b: Values, totals: Values) -> Values:
    registers = "{$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9}, {$10,$11,$12,$13}"
    text = f"mma.sync.aligned.{_MMA[kind]} {registers};"
    return _asm(builder, text, [FLOAT] * 4, *a, *b, *totals)


def _mma_in_two(builder: IRBuilder, a: Values, b: Values, totals: Values) -> Values:
    """The first half of each factor's registers holds the first 8 terms."""
    registers = "{$0,$1,$2,$3}, {$4,$5}, {$6}, {$7,$8,$9,$10}"
    text = f"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {registers};"
    totals = _asm(builder, text, [FLOAT] * 4, *a[:2], b[0], *totals)
    return _asm(builder, text, [FLOAT] * 4, *a[2:], b[1], *totals)


def _multiplying(mma: Callable[..., Values]) -> object:
    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        firsts = zip(_pointers(context, builder, signature, args), (4, 4, 2), strict=True)
        totals, left, right = (_cells(builder, *first) for first in firsts)
        before = ([builder.load(cell) for cell in cells] for cells in (left, right, totals))
        for total, cell in zip(mma(builder, *before), totals, strict=True):
            builder.store(total, cell)
        return context.get_dummy_value()

    def typed(
        typing: object, c: Type, at_c: Type, a: Type, at_a: Type, b: Type, at_b: Type
    ) -> Typed:
        return types.void(c, types.int64, a, types.int64, b, types.int64), emit

    return intrinsic(typed)


def _swap_lanes(typing: object, values: Type, place: Type) -> Typed:
    """With the lane whose number differs by the bits of 1, among 0 to 31, which all take part."""
    text = "shfl.sync.bfly.b32 $0, $1, 1, 31, 0xffffffff;"

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        (cell,) = _pointers(context, builder, signature, args)
        builder.store(*_asm(builder, text, [FLOAT], builder.load(cell)), cell)
        return context.get_dummy_value()

    return types.void(values, types.int64), emit


def _keep(typing: object, value: Type) -> Typed:
    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return _asm(builder, "mov.b64 $0, $1;", [ADDRESS], *args)[0]

    return types.int64(types.int64), emit


def _round_tf32(typing: object, bits: Type) -> Typed:
    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        return _asm(builder, "cvt.rna.tf32.f32 $0, $1;", [WORD], builder.bitcast(args[0], FLOAT))[0]

    return types.uint32(types.uint32), emit
