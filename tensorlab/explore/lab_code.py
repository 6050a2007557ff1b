"""Python in the lab's box. Telling it from a spec runs nothing, and only `lifted` does."""

import ast
import os
import sys
from dataclasses import replace

from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import python_of
from tensorlab.explore.lab_state import State, named_shapes, opened
from tensorlab.explore.typed_line import input_names
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.expressions import parsed

_ONLY_PYTHON = ast.For | ast.FunctionDef | ast.Lambda | ast.comprehension | ast.alias
WAITING = "This is Python, which runs only when you ask."


def is_code(text: str) -> bool:
    """Whether it is Python, and not a program or a pasted call with a mistake in it."""
    if not isinstance(tree := parsed(python_of(text), "exec"), ast.Module):
        return False
    nodes = list(ast.walk(tree))
    if any(isinstance(node, _ONLY_PYTHON) for node in nodes):
        return True
    match tree.body:
        case [] | [ast.Assign([ast.Subscript()]), *_]:
            return False
    try:
        call = pasted_call(text)
    except TensorlabError:
        return False
    return not call and any(isinstance(node, ast.Attribute | ast.MatMult) for node in nodes)


def lifted(state: State) -> tuple[State, str]:
    """With the code's program in the box, and what there is to say about it.

    The code sees the notebook's variables, the lab's arrays, and shapes such as A=2x3.
    """
    from tensorlab.lift.lifting import lifted_code  # which a lab need not wait for

    if os.environ.get("SERVER_SOFTWARE", "").startswith("voila"):
        raise TensorlabError("This page's visitors cannot run code, so the lab runs none.")
    arrays = (x for x in state.given if not isinstance(x.value, tuple))
    given = {name: x.value for x in arrays for name in (x.name, *x.variables)}
    shapes = named_shapes(state.shapes).items()
    given |= {x: shape for x, shape in shapes if getattr(given.get(x), "shape", None) != shape}
    variables = vars(sys.modules["__main__"])
    try:
        operation = lifted_code(state.spec, variables, given)
    except SystemExit:
        raise TensorlabError("The code exits. Remove that line, so that it has a result.") from None
    assert operation.lifted is not None and operation.listing is not None
    notes = operation.lifted.notes
    if operation.lifted.opaque:
        raise TensorlabError(next(x.message for x in notes if x.code == "opaque-step"))
    remarks = sorted(notes, key=lambda note: note.code == "one-einsum")  # which ends in code
    text = operation.listing.text
    values = [x.shape if isinstance(x, Example) else x for x in operation.operands]
    options = replace(operation.options, sizes=None, backend="auto")
    new = opened(text, values, options, variables, input_names(text))
    sizes = dict(operation.options.sizes or {})
    new = replace(new, sizes=sizes, insisted=frozenset(sizes), backend=state.backend)
    return replace(new, pane=state.pane), " ".join(["Lifted.", *(x.message for x in remarks)])
