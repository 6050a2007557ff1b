"""The innermost operations of blocked kernels, written with LLVM's vector instructions.

Numba's own loops leave it to the compiler to find vectors and to keep totals in registers, which
it does not manage for a tile of 24. These say so outright.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext as Target
from numba.core.types import Type
from numba.core.typing import Signature

from tensorlab.codegen import halves
from tensorlab.codegen.cpu.machine import CACHE_LINE
from tensorlab.runtime.cpu import maths

from_half, to_half = map(extending.register_jitable, (halves.from_half, halves.to_half))
from_bfloat16 = extending.register_jitable(halves.from_bfloat16)
to_bfloat16 = extending.register_jitable(halves.to_bfloat16)
Values = Sequence[Value]
Typed = tuple[Signature, Callable[..., Value]] | None  # None if the types do not fit
intrinsic: Callable[[Callable[..., Typed]], object] = extending.intrinsic(prefer_literal=True)
INT, LANE = ir.IntType(64), ir.IntType(32)


class _Array(NamedTuple):
    data: Value
    shape: Value


class _Emitter:
    def __init__(
        self, context: Target, builder: IRBuilder, signature: Signature, args: Values
    ) -> None:
        self.context, self.builder = context, builder
        models = context.data_model_manager
        self.arrays = {  # `context.make_array` would write ten times as many instructions
            place: _Array(*map(partial(models[kind].get, builder, value), _Array._fields))
            for place, (kind, value) in enumerate(zip(signature.args, args, strict=True))
            if isinstance(kind, types.Array)
        }
        self.args = [self.arrays[n].data if n in self.arrays else x for n, x in enumerate(args)]

    def step(self, pointer: Value, offset: Value | int) -> Value:
        return self.builder.gep(pointer, [INT(offset) if isinstance(offset, int) else offset])

    def entry(self, table: Value, place: Value | int) -> Value:
        return self.builder.load(self.step(table, place))

    def load(self, pointer: Value, kind: ir.Type) -> Value:
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, pointer: Value, value: Value) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def prefetch(self, pointer: Value, level: int) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, LANE, LANE, LANE])
        hint = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        cell = self.builder.bitcast(pointer, cgutils.voidptr_t)
        self.builder.call(hint, [cell, LANE(0), LANE(4 - level), LANE(1)])  # to read, as data

    def shuffle(self, first: Value, second: Value, lanes: list[int]) -> Value:
        return self.builder.shuffle_vector(first, second, ir.VectorType(LANE, len(lanes))(lanes))

    def splat(self, number: Value, kind: ir.Type) -> Value:
        one = self.builder.insert_element(kind(ir.Undefined), number, LANE(0))
        return self.shuffle(one, one, [0] * kind.count)

    def add(self, a: Value, b: Value) -> Value:
        if isinstance(a.type.element, ir.IntType):
            return self.builder.add(a, b)
        return self.builder.fadd(a, b, flags=["contract"])  # so that it fuses with a multiply

    def fitting(self, vector: Value, bits: int) -> Value:
        """The same integers, in a form that tells the compiler how few bits they need."""
        short = ir.VectorType(ir.IntType(bits), vector.type.count)
        return self.builder.sext(self.builder.trunc(vector, short), vector.type)

    def multiply(self, a: Value, b: Value, bits: int | None) -> Value:
        if bits:
            a, b = self.fitting(a, bits), self.fitting(b, bits)
        if isinstance(a.type.element, ir.IntType):
            return self.builder.mul(a, b)
        return self.builder.fmul(a, b, flags=["contract"])


@intrinsic
def move(
    typing: object,
    vectors: Type,
    width: Type,
    target: types.Array,
    to: Type,
    source: Type,
    at: Type,
    items: Type,
) -> Typed:
    """For each item, load `vectors` vectors of `width` cells, transpose them if they are several,
    and store them. An item lists their offsets from `to`, and then from `at`."""
    if not isinstance(vectors, types.Literal) or not isinstance(width, types.Literal):
        return None
    count, cells = vectors.literal_value, width.literal_value

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        e = _Emitter(context, builder, signature, args)
        into, out_of, table = e.step(*e.args[2:4]), e.step(*e.args[4:6]), e.args[6]
        size = context.get_abi_sizeof(context.get_data_type(target.dtype))
        words = max(1, size // 8)  # in one cell
        kind = ir.VectorType(ir.IntType(8 * size // words), cells * words)
        with cgutils.for_range(builder, builder.extract_value(e.arrays[6].shape, 0)) as loop:
            item = e.step(table, builder.mul(loop.index, INT(2 * count)))
            rows = [e.load(e.step(out_of, e.entry(item, count + n)), kind) for n in range(count)]
            # Zipping each row with the one half a square below, log2 times over, transposes.
            zipped = [
                x * words + w for n in range(cells) for x in (n, cells + n) for w in range(words)
            ]
            halves = zipped[: len(zipped) // 2], zipped[len(zipped) // 2 :]
            for _ in range(count.bit_length() - 1):
                pairs = zip(rows[: count // 2], rows[count // 2 :], strict=True)
                rows = [e.shuffle(a, b, half) for a, b in pairs for half in halves]
            for n, row in enumerate(rows):
                e.store(e.step(into, e.entry(item, n)), row)
        return context.get_dummy_value()

    return types.void(vectors, width, target, types.int64, source, types.int64, items), emit


@intrinsic
def prefetch(typing: object, array: Type, base: Type, lines: Type, row: Type) -> Typed:
    """Start to bring the cells at `base + lines[row]` into the cache, and do not wait for them."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        e = _Emitter(context, builder, signature, args)
        first, count = e.step(*e.args[:2]), builder.extract_value(e.arrays[2].shape, 1)
        offsets = e.step(e.args[2], builder.mul(e.args[3], count))
        with cgutils.for_range(builder, count) as loop:
            e.prefetch(e.step(first, e.entry(offsets, loop.index)), level=2)
        return context.get_dummy_value()

    return types.void(array, types.int64, lines, types.int64), emit


@intrinsic
def prefetch_row(typing: object, array: types.Array, first: Type, cells: Type) -> Typed:
    """The same for `array[first : first + cells]`, which need not exist."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        e = _Emitter(context, builder, signature, args)
        row, last = e.step(*e.args[:2]), builder.sub(e.args[2], INT(1))
        per_line = CACHE_LINE // context.get_abi_sizeof(context.get_data_type(array.dtype))
        with cgutils.for_range_slice(builder, INT(0), last, INT(per_line)) as (cell, _):
            e.prefetch(e.step(row, cell), level=1)
        e.prefetch(e.step(row, last), level=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64), emit


@intrinsic
def multiply_tile(
    typing: object, shape: Any, tensors: Any, bases: Type, tables: Type, places: Type, add: Type
) -> Typed:
    """One register tile of a matrix product, `shape` = (rows, vectors, lanes):

        for y in range(rows), x in range(vectors):
            total = sum(left[l + rows[y, 0] + k] * right[r + columns[x, 0] + j :][:lanes]
                        for k, j in depth)
            result[c + rows[y, 1] + columns[x, 1] :][:lanes] = total    # or += with `add`

    `places` says at which entry each of the three tables starts. A fourth number in `shape` is a
    width that the factors fit: AVX2 multiplies 32 bits by 32 in one instruction, and 64 in seven.
    """
    if not all(isinstance(size, types.Literal) for size in shape):
        return None
    height, width, lanes = (size.literal_value for size in shape[:3])
    bits = shape[3].literal_value if len(shape) > 3 else None
    dtype = tensors[2].dtype
    halves = 2 if isinstance(dtype, types.Complex) else 1

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        kinds = [kind for group in signature.args[1:5] for kind in group]
        values = [value for group in args[1:5] for value in cgutils.unpack_tuple(builder, group)]
        e = _Emitter(context, builder, types.void(*kinds), values)
        left, right, result = map(e.step, e.args[0:3], e.args[3:6])
        rows, columns = (e.step(e.args[n], builder.mul(e.args[n + 3], INT(2))) for n in (6, 7))
        number = context.get_data_type(dtype.underlying_float if halves == 2 else dtype)
        kind = ir.VectorType(number, lanes * halves)
        lefts = [e.step(left, e.entry(rows, 2 * y)) for y in range(height)]
        rights = [e.step(right, e.entry(columns, 2 * x)) for x in range(width)]
        cells = [(y, x) for y in range(height) for x in range(width)]
        # A complex number's two halves multiply the same vector, into totals of their own.
        totals = {
            (*cell, half): cgutils.alloca_once_value(builder, kind(None))
            for cell in cells
            for half in range(halves)
        }
        terms = builder.extract_value(e.arrays[8].shape, 0)
        with cgutils.for_range(builder, terms, start=e.args[11]) as loop:
            term = e.step(e.args[8], builder.mul(loop.index, INT(2)))
            in_left, in_right = e.entry(term, 0), e.entry(term, 1)
            vectors = [e.load(e.step(pointer, in_right), kind) for pointer in rights]
            for y, pointer in enumerate(lefts):
                both = builder.bitcast(e.step(pointer, in_left), number.as_pointer())
                for half in range(halves):
                    factor = e.splat(e.entry(both, half), kind)
                    for x, vector in enumerate(vectors):
                        total, product = totals[y, x, half], e.multiply(factor, vector, bits)
                        builder.store(e.add(builder.load(total), product), total)

        def finished(y: int, x: int) -> Value:
            total = builder.load(totals[y, x, 0])
            if halves == 1:
                return total
            times_i = builder.load(totals[y, x, 1])  # (a + bi) * i is -b + ai
            swapped = [n + 1 if n % 2 == 0 else kind.count + n - 1 for n in range(kind.count)]
            return e.add(total, e.shuffle(builder.fneg(times_i), times_i, swapped))

        down = [e.step(result, e.entry(rows, 2 * y + 1)) for y in range(height)]
        across = [e.entry(columns, 2 * x + 1) for x in range(width)]
        with builder.if_else(args[5]) as branches:
            for adding, branch in zip((True, False), branches, strict=True):
                with branch:  # all loads come first, because cells can be in a tile twice
                    sums = [finished(y, x) for y, x in cells]
                    places = [e.step(down[y], across[x]) for y, x in cells]
                    if adding:
                        sums = [
                            e.add(a, e.load(p, kind)) for a, p in zip(sums, places, strict=True)
                        ]
                    for place, total in zip(places, sums, strict=True):
                        e.store(place, total)
        return context.get_dummy_value()

    numbers = types.UniTuple(types.int64, 3)
    return types.void(shape, tensors, numbers, tables, numbers, types.boolean), emit


@intrinsic
def one_at_a_time(typing: object) -> Typed:
    """Nothing, in a form that stops the compiler from vectorising the loop around it. Across tiny
    matrices it would gather each vector cell by cell, which measured five times slower."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        return context.get_dummy_value()

    return types.void(), emit


@intrinsic
def interrupted(typing: object, flag: Type) -> Typed:
    """`flag[0, 0] != 0`, read anew each time, because another thread sets it."""

    def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
        (pointer,) = _Emitter(context, builder, signature, args).args
        return builder.icmp_signed("!=", builder.load_atomic(pointer, "monotonic", 8), INT(0))

    return types.boolean(flag), emit


def _extreme(name: str) -> object:
    """LLVM's own maximum or minimum keeps a NaN, and unlike an `if` it can be vectorised."""

    def choose(typing: object, a: Type, b: Type) -> Typed:
        def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
            kind = args[0].type
            function = ir.FunctionType(kind, [kind, kind])
            return builder.call(builder.module.declare_intrinsic(name, [kind], function), args)

        return a(a, a), emit

    return intrinsic(choose)


maximum, minimum = _extreme("llvm.maximum"), _extreme("llvm.minimum")


def _formula(name: str) -> object:
    def choose(typing: object, x: Type) -> Typed:
        def emit(context: Target, builder: IRBuilder, signature: Signature, args: Values) -> Value:
            return maths.FUNCTIONS[name](builder, args[0])

        kind = types.float32 if x == types.float32 else types.float64
        return kind(kind), emit

    return intrinsic(choose)


vector_exp, vector_log, vector_tanh = map(_formula, ("exp", "log", "tanh"))
vector_erf, vector_sigmoid = map(_formula, ("erf", "sigmoid"))
