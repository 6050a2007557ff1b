"""Scenes as data: index maps, values, and the lines of source that belong to each stage."""

import itertools
import math
import re
from collections.abc import Iterator

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.codegen import python
from tensorlab.codegen.source import with_safe_names
from tensorlab.display.model.captions import axis_text, captions
from tensorlab.display.model.colouring import Colours
from tensorlab.display.model.numbers import amount, is_rounded, number
from tensorlab.display.model.scene import Scene
from tensorlab.display.model.schema import (
    AccessData,
    ExprData,
    GuardData,
    IndexData,
    LinesData,
    LookupData,
    LoopData,
    ProgramData,
    Real,
    SceneData,
    SheetData,
)
from tensorlab.display.model.sheet import Sheet
from tensorlab.display.model.sums import joiner, limits, punctuation, term_template
from tensorlab.explain.indices import roles_in
from tensorlab.explain.origins import marks, notice
from tensorlab.ir.expression import Access, Const, Expr, Op, Total
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, volume


def program_data(operation: Operation, drawn: list[Scene], colours: Colours) -> ProgramData:
    """The operation's stages, unsplit, with the source that the python backend runs for them."""
    job = operation.with_options(optimize=False).job
    source = python.source(job)
    passes = zip(job.program.stages, _sections(source), strict=True)
    safe = with_safe_names(operation.program, python.RESERVED).stages
    scenes, in_colour = [], dict[str, int]()
    for scene, twin in zip(drawn, safe, strict=True):
        nest, section = next(passes)
        while nest.result.buffer.name != scene.nest.result.buffer.name:  # a scatter has more
            nest, _ = next(passes)
        in_source = dict(zip(scene.nest.sizes, twin.sizes, strict=True))
        in_colour |= {name: colours[x] for x, name in in_source.items() if x in colours}
        scenes.append(_scene(operation, scene, _lines(scene.nest, section, in_source)))
    return ProgramData(
        scenes=scenes,
        source=source,
        colours=in_colour,
        notice=notice(operation),
        mixed=bool(marks(operation)),
    )


def index_data(index: Index) -> IndexData:
    return IndexData(terms=index.terms, offset=index.offset, text=index.text(space=""))


def _scene(operation: Operation, scene: Scene, lines: LinesData) -> SceneData:
    nest, window, roles = scene.nest, scene.window, roles_in(scene.nest)
    reducer, reads, places = nest.reducer, itertools.count(), itertools.count()
    accesses = zip((*nest.reads, nest.result), captions(operation, nest), strict=True)
    return SceneData(
        formula=str(nest),
        loops=[
            LoopData(label=x, size=size, role=roles[x], start=window[x].start, count=len(window[x]))
            for x, size in nest.loops
        ],
        lookups=[
            LookupData(
                label=x.label, values=[at[x.label] if at else None for at in scene.looked_up]
            )
            for x in nest.lookups
        ],
        excuse=scene.excuse,
        accesses=[
            AccessData(
                name=access.buffer.name,
                axes=[index_data(axis) | {"text": axis_text(nest, axis)} for axis in access.axes],
                address=index_data(scene.sheet(access).layout.address(access.axes)),
                caption=caption,
            )
            for access, caption in accesses
        ],
        sheets={name: _sheet(sheet) for name, sheet in scene.sheets.items()},
        guards=[GuardData(position=index_data(at), size=size) for at, size in nest.guards],
        body=_body(nest.body, places),
        position=_body(reducer.position, places) if reducer.position else None,
        finish=_body(reducer.finish, places) if reducer.finish else None,
        narrow=_body(reducer.narrow, places) if reducer.narrow else None,
        leaves=[
            index_data(x) if isinstance(x, Index) else next(reads)
            for x in nest.leaves
            if isinstance(x, Access | Index)
        ],
        term=term_template(nest)[0],
        joiner=joiner(nest),
        reduce=reducer.name,
        logical=nest.dtype.kind == "b",
        accumulate=nest.accumulate,
        punctuation=punctuation(nest),
        complete=scene.complete,
        termsPerCell=amount(volume(nest.summed)) if nest.one_to_one else None,
        opening=scene.opening or {},
        dtype=str(nest.result.buffer.dtype),
        limits=limits(nest.result.buffer.dtype),
        lines=lines,
    )


def _body(expr: Expr, places: Iterator[int]) -> ExprData:
    if isinstance(expr, Op):
        return {"op": expr.name, "args": [_body(arg, places) for arg in expr.args]}
    if isinstance(expr, Access | Index):
        return {"leaf": next(places)}
    if isinstance(expr, Total):
        return {"total": True}
    assert isinstance(expr, Const)
    value = [_real(float(part)) for part in (expr.value.real, expr.value.imag)]
    return {"value": value, "text": number(expr.value), "rounded": is_rounded(expr.value)}


def _sheet(sheet: Sheet) -> SheetData:
    values, dtype, numbers = sheet.values, sheet.buffer.dtype, None
    # The browser computes in doubles, which would hide the wrapping of a narrow integer.
    if values is not None and (dtype.kind in "bfc" or dtype == np.int64):
        found = np.array([values.get(cell, 0) for cell in sheet.cells], complex)
        numbers = [
            [_real(z.real), _real(z.imag)] if dtype.kind == "c" else _real(z.real) for z in found
        ]
    data = SheetData(
        shape=sheet.buffer.shape,
        positions=sheet.positions,
        across=sheet.across,
        texts=list(map(sheet.text, sheet.cells)),
        numbers=numbers,
        known=values is not None,
        complex=dtype.kind == "c",
        strides=sheet.layout.strides,
        offset=sheet.layout.offset,
        span=sheet.layout.span,
        itemsize=dtype.itemsize,
    )
    if sheet.mark:
        data["mark"], data["standIn"] = sheet.mark, bool(sheet.origin.values)
        data["rounded"] = [n for n, cell in enumerate(sheet.cells) if cell in sheet.rounded]
    if sheet.origin.strides:
        data["stridesMark"] = sheet.origin.strides
    return data


def _real(value: float) -> Real:
    if not math.isfinite(value):
        return str(value).replace("inf", "Infinity").replace("nan", "NaN")
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.10g}")


def _sections(source: str) -> list[dict[int, str]]:
    """The numbered lines of each stage. Where there are several, each begins with a comment."""
    lines = dict(enumerate(line.strip() for line in source.splitlines()))
    starts = [n for n, line in lines.items() if line.startswith("#")] or [0]
    stops = [*starts[1:], len(lines)]
    return [{n: lines[n] for n in range(a + 1, b)} for a, b in zip(starts, stops, strict=True)]


def _lines(nest: Nest, section: dict[int, str], in_source: dict[str, str]) -> LinesData:
    lookups = tuple(f"{in_source[lookup.label]} = " for lookup in nest.lookups)
    indexing = [n for n, line in section.items() if "[" in line and not line.startswith(lookups)]
    tests = [n for n, line in section.items() if line.startswith("if ") and n < indexing[0]]
    heads = {line.split()[1]: n for n, line in section.items() if re.match(r"for \w+ in", line)}

    def tested(position: Index) -> int:
        text = f"{position.text(in_source.__getitem__)} < "
        return next((n for n in tests if text in section[n]), indexing[0])

    return {
        "term": indexing[0],
        "store": indexing[-1],
        "guards": [tested(guard.position) for guard in nest.guards],
        "loops": {x: heads[in_source[x]] for x in nest.sizes if in_source[x] in heads},
    }
