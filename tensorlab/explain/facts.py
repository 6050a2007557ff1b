"""Everything about an operation as data that JSON can hold. docs/json.md lists the keys."""

import sys
from dataclasses import asdict, replace
from typing import Any, get_args

from tensorlab.call.operation import Operation
from tensorlab.explain.cost import cost
from tensorlab.explain.equivalents import equivalents
from tensorlab.explain.indices import indices
from tensorlab.explain.latex import latex
from tensorlab.explain.notes import all_notes
from tensorlab.explain.sentences import words
from tensorlab.explain.titles import title
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Nest
from tensorlab.notation.names import as_letters
from tensorlab.notation.spec import Shape, Spelling
from tensorlab.notation.spell import Spelled, spell


def to_dict(operation: Operation) -> dict[str, Any]:
    spec = operation.binding.spec if operation.binding else None
    result, costs, facts = operation.program.result, cost(operation), indices(operation)
    operands = zip(operation.program.inputs, operation.stored, operation.shapes, strict=False)
    return {
        "spec": spec.text if spec else None,
        "spelling": spec.spelling if spec else None,
        "formula": str(operation.program),
        "title": title(operation),
        "words": words(operation),
        "latex": latex(operation),
        "reduce": operation.options.reduce,
        "combine": operation.options.combine,
        **_tensor(result.name, operation.job.layouts[result.name], operation.shapes[-1]),
        "dtype": str(result.dtype),
        "operands": [
            _tensor(buffer.name, stored.layout, shape) | {"dtype": str(stored.dtype)}
            for buffer, stored, shape in operands
        ],
        "sizes": {fact.label: fact.size for fact in facts},
        "roles": {fact.label: fact.role for fact in facts},
        "flops": costs.flops,
        "naive_flops": costs.naive_flops if costs.naive_flops < sys.float_info.max else None,
        "bytes": costs.bytes,
        "largest_intermediate": costs.largest_intermediate,
        "steps": [asdict(step) | {"shape": list(step.shape)} for step in costs.steps],
        "notes": [
            asdict(note) | {"spans": list(map(list, note.spans))} for note in all_notes(operation)
        ],
        "spellings": spellings(operation),
        "equivalents": equivalents(operation),
    }


def _tensor(name: str, layout: Layout, shape: Shape) -> dict[str, Any]:
    ranks = shape.row_ranks
    rows = dict(zip(("batch", "output", "input"), ranks, strict=True)) if ranks else None
    return {"name": name, "shape": [*layout.shape], "strides": [*layout.strides], "rows": rows}


def spellings(operation: Operation) -> dict[str, str]:
    """Keyed by "letters", "words", "formula" and "rows". The one that was read is as typed."""
    if operation.binding is None:
        return {}
    own, found = operation.binding.spec, {}
    for spelling in get_args(Spelling):
        if spelling == own.spelling:
            found[spelling] = own.text
        elif other := spelled(operation.nest, spelling):
            found[spelling] = other.spec
    return found


def spelled(nest: Nest, spelling: Spelling) -> Spelled | None:
    """As `spell`, but for letters it first shortens each word to one letter."""
    if spelling == "letters":
        crowded = (access.axes for access in (*nest.reads, nest.result) if access.axes[1:])
        if any(not axis.plain for axes in crowded for axis in axes):
            return None  # `y+rx+c` is valid, but nobody could read it
        nest = _relabelled(nest, as_letters((x for x in nest.sizes if x[1:]), nest.sizes))
    return spell(nest, spelling)


def _relabelled(nest: Nest, new: dict[str, str]) -> Nest:
    loops = tuple(Loop(new.get(label, label), size) for label, size in nest.loops)
    return replace(nest.substitute({old: Index.of(new[old]) for old in new}), loops=loops)
