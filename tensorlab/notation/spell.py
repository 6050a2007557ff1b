"""Write a nest as a spec. A spelling counts only if reading it back gives the same nest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Expr, Op, factors
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Nest, is_group
from tensorlab.notation.parse import read
from tensorlab.notation.spec import Shape, Spelling


@dataclass(frozen=True)
class Spelled:
    """The arguments of a `tl.einsum` call."""

    spec: str
    operands: tuple[Expr, ...]  # an Access each, or the conjugate of one
    options: dict[str, object]


def spell(nest: Nest, spelling: Spelling) -> Spelled | None:
    """The nest in one spelling, or None where that spelling cannot say it."""
    combine = "add" if isinstance(nest.body, Op) and nest.body.name == "add" else "multiply"
    operands = factors(nest.body, combine)
    reads = [factors(operand, "conj")[0] for operand in operands]
    if (
        nest.accumulate
        or nest.reducer.finish
        or not all(isinstance(read, Access) for read in reads)
    ):
        return None
    options: dict[str, object] = {} if nest.reducer.name == "sum" else {"reduce": nest.reducer.name}
    options |= {} if combine == "multiply" else {"combine": combine}
    text = _WRITERS[spelling](nest)
    if spelling == "formula":  # a repeated name is one operand
        if len(set(zip(map(type, operands), (r.buffer for r in nest.reads), strict=True))) >= len(
            nest.buffers
        ):
            return None
        operands = tuple({r.buffer: x for r, x in zip(nest.reads, operands, strict=True)}.values())
    shapes = [Shape(factors(x, "conj")[0].buffer.shape) for x in operands]  # type: ignore[union-attr]
    for sizes in _size_hints(nest):
        try:
            binding = read(text, shapes, sizes)
            (again,) = binding.program(nest.dtype, nest.reducer.name, combine).stages
        except TensorlabError:
            continue
        if _essence(again) == _essence(nest):
            return Spelled(text, operands, options | ({"sizes": sizes} if sizes else {}))
    return None


def spell_somehow(nest: Nest, first: Spelling = "letters") -> Spelled | None:
    spellings = (spell(nest, spelling) for spelling in dict.fromkeys((first, *_WRITERS)))
    return next(filter(None, spellings), None)


def _size_hints(nest: Nest) -> Iterator[dict[str, int]]:
    """Sizes to pass along with the spec, from the fewest to the most."""
    read = {label for access in nest.reads for label in access.labels}
    plain = {axis.plain for access in nest.reads for axis in access.axes}
    yield {label: size for label, size in nest.loops if label not in read}
    yield {label: size for label, size in nest.loops if label not in plain}


def _essence(nest: Nest) -> object:
    def index(old: Index) -> object:
        return {term for term in old.terms if nest.sizes[term[0]] != 1}, old.offset

    accesses = (*nest.reads, nest.result)
    guards = sorted(nest.guards, key=lambda guard: (sorted(guard.position.terms), guard.size))
    return (
        nest.sizes,
        [(access.buffer.shape, list(map(index, access.axes))) for access in accesses],
        [(index(position), size) for position, size in guards],
    )


def _patterns(nest: Nest, axis_text: Callable[[Index, int], str], between: str) -> list[str]:
    accesses = (*nest.reads, nest.result)
    return [between.join(map(axis_text, access.axes, access.buffer.shape)) for access in accesses]


def _letters(nest: Nest) -> str:
    *operands, result = _patterns(nest, lambda axis, _: axis.text(space=""), "")
    return f"{','.join(operands)}->{result}"


def _words(nest: Nest) -> str:
    def axis_text(axis: Index, size: int) -> str:
        if is_group(nest, axis, size):
            return f"({' '.join(axis.labels)})"
        return axis.plain or (f"({axis.text(space='')})" if axis.terms else "1")

    *operands, result = patterns = _patterns(nest, axis_text, " ")
    if not any(
        " " in pattern or "(" in pattern for pattern in patterns
    ):  # nothing would mark it as words
        *operands, result = (f"({word})" if word[1:] or word == "1" else word for word in patterns)
    return f"{', '.join(operands)} -> {result}".strip()


def _formula(nest: Nest) -> str:
    def axis_text(axis: Index, size: int) -> str:
        return f"({' '.join(axis.labels)})" if is_group(nest, axis, size) else axis.text(space="")

    names = (access.buffer.name for access in (*nest.reads, nest.result))
    *operands, result = map("{}[{}]".format, names, _patterns(nest, axis_text, ","))
    return f"{result} = {' * '.join(operands)}"


def _rows(nest: Nest) -> str:
    def axis_text(axis: Index, size: int) -> str:
        if Guard(axis, size) not in nest.guards:
            return axis.text(space="")
        position, window = Index(axis.terms[:1]), Index(axis.terms[1:])
        centred = window + axis.offset + (window.bounds(nest.sizes)[1] + 1) // 2
        return f"{position}=+{centred.text(space='')}"

    short = all(len(part) <= 1 for part in ",".join(_patterns(nest, axis_text, ",")).split(","))
    *operands, result = _patterns(nest, axis_text, "" if short else ", ")
    text = f"{'; '.join(operands)} => {result}".strip()
    return text if short or any(mark in text for mark in ",*+") else f"{text},"


_WRITERS: dict[Spelling, Callable[[Nest], str]] = {
    "letters": _letters,
    "words": _words,
    "formula": _formula,
    "rows": _rows,
}
