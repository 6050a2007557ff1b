"""Everything about an operation as data that JSON can hold. docs/json.md lists the keys."""

import sys
from dataclasses import asdict
from typing import Any

from tensorlab.call.operation import Operation
from tensorlab.explain.cost import cost
from tensorlab.explain.equivalents import equivalents
from tensorlab.explain.indices import indices
from tensorlab.explain.latex import latex
from tensorlab.explain.notes import all_notes
from tensorlab.explain.spellings import spellings
from tensorlab.explain.titles import title
from tensorlab.explain.words import words
from tensorlab.ir.layout import Layout
from tensorlab.notation.spec import Shape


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
