"""The stages of a program as statements: one for each line, where whole arrays can say it."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tensorlab.common.syntax import names_in
from tensorlab.explain.equivalents.labelled import Labelled, on_left, positions, slice_text
from tensorlab.explain.equivalents.libraries import NUMPY, Library
from tensorlab.explain.equivalents.scatter import scattered, zeros
from tensorlab.explain.equivalents.whole_arrays import as_result, is_dense, whole_arrays
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer, Const, Op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.program import Program
from tensorlab.notation.program.phrasing import reads_of
from tensorlab.notation.program.printing import concatenated

LONGEST_PART = 70  # characters; a longer part of a line gets a statement of its own


def statements(program: Program, library: Library) -> list[str]:
    """Without those that nothing reads, such as the parts that went into their lines."""
    writer = _Writer(program, library)
    runs = itertools.groupby(program.stages, lambda nest: (nest.result.buffer, nest.source))
    written = [(buffer.name, writer.line(list(nests))) for (buffer, _), nests in runs]
    needed, kept = {buffer.name for buffer in program.results}, []
    for name, lines in reversed(written):
        if name in needed:
            needed.update(names_in(" ".join(lines)))
            kept.append(lines)
    return [line for lines in reversed(kept) for line in lines]


class _Writer:
    def __init__(self, program: Program, library: Library) -> None:
        self.library, self.parts = library, dict[Access, Labelled]()
        stages = program.stages
        hidden = {x.buffer for nest in stages for x in {*nest.reads} - {*reads_of(nest)}}
        shown = (nest for nest in stages if nest.result.buffer not in hidden)
        self.reads = Counter(read.buffer for nest in shown for read in reads_of(nest))
        self.writes = Counter(nest.result.buffer for nest in stages)
        self.owned: dict[Buffer, bool] = {}  # of each that is made: whether it is surely no view

    def line(self, nests: list[Nest]) -> list[str]:
        """Stages in a row that write one tensor."""
        first, *others = nests
        name, fresh = first.result.buffer.name, first.result.buffer not in self.owned
        terms = all(x.accumulate and x.result == first.result for x in others)
        joined = concatenated(nests) if fresh and first.source else None
        found = [whole_arrays(nest, self.library, self.parts) for nest in nests]
        views = [x[1] for x in found if x and not (others and x[0])]
        if joined and len(views) == len(nests):
            labels, module = [x.plain or "" for x in first.result.axes], self.library.module
            pieces = ", ".join(view.arranged(labels).code for view in views)
            axis = f"{self.library.axis}={labels.index(joined)}"
            lines = [f"{name} = {module}.concatenate([{pieces}], {axis})"]
        elif fresh and (named := None if others else _named(first, self.library)):
            lines = named
        elif fresh and not others and _is_zero(first):
            self.owned[first.result.buffer] = True
            return [zeros(first.result.buffer, self.library)]
        elif terms and len(views) == len(nests) and is_dense(first):
            lines = [*(found[0] or [[]])[0], f"{name} = {self.total(nests, views)}"]
        elif others:
            return [line for nest in nests for line in self.line([nest])]
        else:
            return self.in_place(first, found[0])
        self.owned[first.result.buffer] = False
        return lines

    def total(self, nests: Sequence[Nest], views: Sequence[Labelled]) -> str:
        first, buffer = nests[0], nests[0].result.buffer
        if first.accumulate and buffer in self.owned:
            shaped = all(axis.plain for axis in first.result.axes)
            terms = (
                x.arranged(first.result.labels) if shaped else as_result(x, first) for x in views
            )
            return _added([views[0].becomes(buffer.name, ()), *terms])
        labels = [x for x in first.result.labels if any(x in view.labels for view in views)]
        view = views[0]
        if views[1:]:
            view = view.becomes(_added([x.arranged(labels) for x in views]), labels, infix=True)
        part = first.source and first.source.inner and self.reads[buffer] == 1
        whole = self.writes[buffer] == len(nests) and labels == [x.plain for x in first.result.axes]
        if part and whole and len(view.code) <= LONGEST_PART and "term" not in view.code:
            self.parts[first.result] = view
        return as_result(view, first).code

    def in_place(self, nest: Nest, found: tuple[list[str], Labelled] | None) -> list[str]:
        buffer, library = nest.result.buffer, self.library
        unsigned = buffer.dtype.kind == "u" and buffer.dtype.itemsize > 1
        if unsigned and library is not NUMPY and nest.reducer.name == "sum":  # it cannot scatter
            wide, made = replace(buffer, dtype=POSITION), buffer in self.owned
            self.owned |= {buffer: True} | ({wide: False} if made else {})
            lines = self.in_place(replace(nest, result=replace(nest.result, buffer=wide)), None)
            there, back = (f"{x.name} = {library.cast(x.name, x.dtype)}" for x in (wide, buffer))
            return [*[there] * made, *lines, back]
        owned, self.owned[buffer] = self.owned.get(buffer), True
        start = [f"{buffer.name} = {library.copy.format(buffer.name)}"] * (owned is False)
        adds = (
            nest.source
            and nest.reducer.name == "sum"
            and not nest.reducer.finish
            and (nest.accumulate or owned is None)
        )
        if adds and found and (line := _added_at(nest, found[1])):
            return [*start, *[zeros(buffer, library)] * (owned is None), *found[0], line]
        return start + scattered(nest, library, owned is None)


def _is_zero(nest: Nest) -> bool:
    return isinstance(nest.body, Const) and nest.body.value == 0 and nest.reducer.scalar


def _added(terms: Sequence[Labelled]) -> str:
    """`a - b`, and not `a + (-b)`. Only a sum or a comparison needs parentheses."""
    texts = []
    for term in terms:
        outside = term.code
        while (shorter := re.sub(r"\([^()]*\)|\[[^][]*\]", "", outside)) != outside:
            outside = shorter
        texts.append(term.atom if re.search(r" [-+<>=!&|]", outside) else term.code)
    return texts[0] + "".join(
        f" - {x[1:]}" if x.startswith("-") and not re.search("//|%", x) else f" + {x}"
        for x in texts[1:]
    )


def _added_at(nest: Nest, value: Labelled) -> str | None:
    """Into a slice of the result, or into the cells that look-ups choose."""
    cell, library = nest.result, value.library
    name, labels = cell.buffer.name, on_left(nest)
    if nest.scatters:
        keys, labels = positions(cell, nest, library) or ([":"], [])
        if ":" in keys or not {*labels} >= {*on_left(nest)} or not all(x.terms for x in cell.axes):
            return None
        where = (
            f"({', '.join(keys)})" if keys[1:] else keys[0] if library is NUMPY else f"({keys[0]},)"
        )
        return library.add_at.format(name, where, value.arranged(labels).code)
    steps = [step for axis in cell.axes for _, step in axis.terms]
    if any(x.terms[1:] for x in cell.axes) or len(steps) > len(labels) or min(steps, default=1) < 1:
        return None
    keys = [
        slice_text(x.offset, x.terms[0][1], nest.sizes[x.labels[0]], size)
        if x.terms
        else str(x.offset)
        for x, size in zip(cell.axes, cell.buffer.shape, strict=True)
    ]
    place = value.becomes(name, ()).indexed(keys, ())
    return f"{place.code} += {value.arranged(cell.labels).code}"


def _named(nest: Nest, library: Library) -> list[str] | None:
    """The two scatters that have a function of their own."""
    if (
        nest.reducer.name != "sum"
        or nest.accumulate
        or nest.reducer.finish
        or nest.guards
        or nest.lookups
        or not nest.terms
    ):
        return None
    loops = [Index.of(label) for label in nest.sizes]
    if [read.axes for read in nest.reads] != [(loop,) for loop in loops]:
        return None
    if [read.buffer.shape for read in nest.reads] != [(size,) for size in nest.sizes.values()]:
        return None
    call, result = f"({', '.join(read.buffer.name for read in nest.reads)})", nest.result
    if isinstance(nest.body, Access) and result.axes == (*loops, *loops):
        square = result.buffer.size == nest.terms**2
        return [f"{result.buffer.name} = {library.module}.diag{call}"] if square else None
    product = len(loops) == 2 and nest.body == Op("multiply", nest.reads)
    if library is NUMPY and product and result.axes == (Index.sum(loops),):
        full = result.buffer.size == sum(nest.sizes.values()) - 1
        return [f"{result.buffer.name} = np.convolve{call}"] if full else None
    return None
