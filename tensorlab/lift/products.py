"""Sums of products. Each is an einsum, in another spelling."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce as fold

import numpy as np

from tensorlab.lift.algebra import call, converted
from tensorlab.lift.positions import ZERO, Label, Position
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array, Reduce, Term, tabulate
from tensorlab.lift.views import cast as cast


def contract(
    arrays: Sequence[Array],
    labels: Sequence[Sequence[str]],
    result: Sequence[str],
    typed: bool = False,
) -> Array:
    """An einsum. An axis of size 1 stretches. Labels that are identifiers are hints for letters."""
    sizes: dict[str, int] = {}
    for array, own in zip(arrays, labels, strict=True):
        for label, size in zip(own, array.shape, strict=True):
            if size != 1 and sizes.get(label, 1) not in (1, size):
                raise refusal(f"A product pairs axes of sizes {sizes[label]} and {size}.")
            sizes[label] = sizes.get(label, 1) if size == 1 else size
    dtype = np.result_type(*(x.dtype for x in arrays))
    hints = {label: label * label.isidentifier() for label in sizes}

    def cell(*at: Position) -> Term:
        summed = {x: Label(n, hints[x], typed) for x, n in sizes.items() if x not in result}
        where = dict(zip(result, at, strict=True)) | {x: y.position for x, y in summed.items()}
        cells = (
            array.at(
                *(
                    where[x] if n == sizes[x] else ZERO
                    for x, n in zip(own, array.shape, strict=True)
                )
            )
            for array, own in zip(arrays, labels, strict=True)
        )
        product = fold(lambda x, y: call("multiply", x, y), (converted(x, dtype) for x in cells))
        return Reduce("max" if dtype == BOOL else "sum", (*summed.values(),), product)

    made = tabulate([sizes[x] for x in result], dtype, cell, "contract", [hints[x] for x in result])
    made.typed = typed
    return made


def einsum(spec: str, *arrays: Array) -> Array:
    """In NumPy's spelling."""
    left, arrow, right = spec.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(arrays):
        raise refusal(f"{spec!r} is for {len(terms)} operands, and there are {len(arrays)}.")

    def spelled(term: str, dots: int) -> list[str]:
        before, has_dots, after = term.partition("...")
        return [*before, *(f".{n}" for n in range(dots * bool(has_dots), 0, -1)), *after]

    spare = [x.ndim - len(term.replace("...", "")) for x, term in zip(arrays, terms, strict=True)]
    labels = list(map(spelled, terms, spare))
    once = "".join(sorted(x for x in left if x.isalpha() and left.count(x) == 1))
    result = spelled(right if arrow else f"...{once}", max(spare))
    fits = all(len(own) == x.ndim for own, x in zip(labels, arrays, strict=True))
    if not fits or len({*result} & {x for own in labels for x in own}) < len(result):
        raise refusal(
            f"{spec!r} does not fit the shapes {', '.join(str(x.shape) for x in arrays)}."
        )
    return contract(arrays, labels, result, typed=True)


def matmul(left: Array, right: Array) -> Array:
    if not (left.ndim and right.ndim) or left.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise refusal(f"The shapes {left.shape} and {right.shape} have no matrix product.")
    batches = [[f".{n}" for n in range(x.ndim - 2, 0, -1)] for x in (left, right)]
    rows, columns = [".row"] * (left.ndim > 1), [".column"] * (right.ndim > 1)
    labels = [[*batches[0], *rows, ".inner"], [*batches[1], ".inner", *columns]]
    return contract([left, right], labels, [*max(batches, key=len), *rows, *columns])


def tensordot(left: Array, right: Array, ours: Sequence[int], theirs: Sequence[int]) -> Array:
    first, second = ([f".{side}{n}" for n in range(x.ndim)] for side, x in enumerate((left, right)))
    for one, other in zip(ours, theirs, strict=True):
        second[other] = first[one]
    kept = [x for x in first + second if (x in first) != (x in second)]
    return contract([left, right], [first, second], kept)
