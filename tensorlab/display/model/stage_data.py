"""Scenes as data: index maps, values, and the lines of source that belong to each nest."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.codegen import python
from tensorlab.codegen.source import with_safe_names
from tensorlab.display.model.captions import captions
from tensorlab.display.model.colouring import Colours, joiner
from tensorlab.display.model.numbers import amount, is_rounded, number
from tensorlab.display.model.scene import Scene
from tensorlab.display.model.sheet import Sheet
from tensorlab.display.model.sums import limits, punctuation, term_template
from tensorlab.explain.origins import marks, notice
from tensorlab.ir.expression import Access, Const, Expr, Op, Total
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, volume

Data = dict[str, Any]


def program_data(operation: Operation, drawn: list[Scene], colours: Colours) -> Data:
    """The operation's nests, unsplit, with the source that the python backend runs for them."""
    source = python.source(operation.with_options(optimize=False).job)
    safe = with_safe_names(operation.program, python.RESERVED)
    in_source = {
        label: name
        for nest, twin in zip(operation.program.stages, safe.stages, strict=True)
        for label, name in zip(nest.sizes, twin.sizes, strict=True)
    }
    parts = zip(drawn, _sections(source), strict=True)
    return {
        "source": source,
        "colours": {name: colours[label] for label, name in in_source.items() if label in colours},
        "scenes": [
            _scene(operation, scene) | {"lines": _lines(scene.nest, section, in_source)}
            for scene, section in parts
        ],
    }


def index_data(index: Index) -> Data:
    return {"terms": index.terms, "offset": index.offset, "text": index.text(space="")}


def _scene(operation: Operation, scene: Scene) -> Data:
    nest, window = scene.nest, scene.window
    template, filled = term_template(nest)
    reads = iter(range(len(nest.reads)))
    return {
        "formula": str(nest),
        "loops": [
            {"label": x, "size": size, "start": window[x].start, "count": len(window[x])}
            for x, size in nest.loops
        ],
        "accesses": [
            {
                "name": access.buffer.name,
                "axes": list(map(index_data, access.axes)),
                "address": index_data(scene.sheet(access).layout.address(access.axes)),
                "caption": caption,
            }
            for access, caption in zip(
                (*nest.reads, nest.result), captions(operation, nest), strict=True
            )
        ],
        "sheets": {name: _sheet(sheet) for name, sheet in scene.sheets.items()},
        "guards": [{"position": index_data(at), "size": size} for at, size in nest.guards],
        "body": _body(nest.body, iter(range(len(filled)))),
        "leaves": [index_data(x) if isinstance(x, Index) else next(reads) for x in filled],
        "term": template,
        "joiner": joiner(nest),
        "reduce": nest.reducer.name,
        "logical": nest.dtype.kind == "b",
        "accumulate": nest.accumulate,
        "punctuation": punctuation(nest),
        "narrow": nest.reducer.narrow and _body(nest.reducer.narrow, iter(())),
        "complete": scene.complete,
        "termsPerCell": amount(volume(nest.summed)) if nest.one_to_one else None,
        "opening": scene.opening_point() or {},
        "dtype": str(nest.result.buffer.dtype),
        "limits": limits(nest.result.buffer.dtype),
        "notice": notice(operation),
        "mixed": bool(marks(operation)),
    }


def _body(expr: Expr, places: Iterator[int]) -> Data:
    if isinstance(expr, Op):
        return {"op": expr.name, "args": [_body(arg, places) for arg in expr.args]}
    if isinstance(expr, Access | Index):
        return {"leaf": next(places)}
    if isinstance(expr, Total):
        return {"total": True}
    assert isinstance(expr, Const)
    value = _json_number(expr.value, np.dtype(float))
    return {"value": value, "text": number(expr.value), "rounded": is_rounded(expr.value)}


def _sheet(sheet: Sheet) -> Data:
    values, dtype = sheet.values, sheet.buffer.dtype
    numbers = None
    # The browser computes in doubles, which would hide the wrapping of a narrow integer.
    if values is not None and (dtype.kind in "bfc" or dtype == np.int64):
        numbers = [_json_number(values.get(cell, 0), dtype) for cell in sheet.cells]
    marked = {
        "rounded": [n for n, cell in enumerate(sheet.cells) if cell in sheet.rounded],
        "mark": sheet.mark,
        "standIn": bool(sheet.origin.values),
        "stridesMark": sheet.origin.strides,
    }
    return {
        "shape": sheet.buffer.shape,
        "positions": sheet.positions,
        "across": sheet.across,
        "texts": list(map(sheet.text, sheet.cells)),
        **{name: mark for name, mark in marked.items() if mark},
        "numbers": numbers,
        "known": values is not None,
        "complex": dtype.kind == "c",
        "strides": sheet.layout.strides,
        "offset": sheet.layout.offset,
        "span": sheet.layout.span,
        "itemsize": dtype.itemsize,
    }


def _json_number(value: Any, dtype: np.dtype) -> Any:
    """JSON has no NaN or infinity, so those go as the words that JavaScript reads."""
    if dtype.kind == "c":
        return [_json_number(part, np.dtype(float)) for part in (value.real, value.imag)]
    value = float(np.real(value))
    if not math.isfinite(value):
        return str(value).replace("inf", "Infinity").replace("nan", "NaN")
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.10g}")


def _sections(source: str) -> list[dict[int, str]]:
    """The numbered lines of each nest. Where there are several, each begins with a comment."""
    lines = dict(enumerate(line.strip() for line in source.splitlines()))
    starts = [n for n, line in lines.items() if line.startswith("#")] or [0]
    stops = [*starts[1:], len(lines)]
    return [{n: lines[n] for n in range(a + 1, b)} for a, b in zip(starts, stops, strict=True)]


def _lines(nest: Nest, section: dict[int, str], in_source: dict[str, str]) -> Data:
    """Which lines form a term, store a cell, test each guard and open each loop."""
    indexing = [n for n, line in section.items() if "[" in line]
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
