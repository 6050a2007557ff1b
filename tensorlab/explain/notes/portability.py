"""Specs in letters that run here, and that NumPy or PyTorch would refuse."""

import re
import string
from collections.abc import Iterator

from tensorlab.call.operation import Operation
from tensorlab.common.errors import Note
from tensorlab.common.phrases import few
from tensorlab.notation.bind import Binding
from tensorlab.notation.names import as_letters

NUMPY_MOST_OPERANDS = 63


def refusals(operation: Operation) -> Iterator[Note]:
    binding, options = operation.binding, operation.options
    if binding is None or binding.spec.spelling != "letters":
        return
    if options.reduce != "sum" or options.combine != "multiply":
        return  # nobody expects those of einsum
    spec = binding.spec
    if reasons := list(_beyond_einsum(binding)):
        message = f"NumPy and PyTorch would refuse this spec: their einsum has no {few(reasons)}."
        yield Note("not-portable", message, _in_ascii(binding) if len(reasons) == 1 else None)
    elif len(spec.operands) > NUMPY_MOST_OPERANDS:
        message = (
            f"NumPy would refuse more than {NUMPY_MOST_OPERANDS} operands, unless it is passed "
            "optimize=True."
        )
        yield Note("not-portable", message)
    if len(spec.operands) == 2:
        shared = set.intersection(*(set(read.labels) for read in operation.nest.reads))
        contracts = any(label in shared and size > 1 for label, size in operation.nest.summed)
        dtypes = dict.fromkeys(operand.dtype.name for operand in operation.operands)
        if contracts and len(dtypes) > 1 and len(shared) >= len(operation.nest.summed):
            message = (
                f"PyTorch would refuse to contract {few(dtypes)}. tensorlab and NumPy "
                f"convert both to {operation.program.result.dtype} first."
            )
            yield Note("not-portable", message)


def _beyond_einsum(binding: Binding) -> Iterator[str]:
    spec = binding.spec
    axes = [axis for pattern in (*spec.operands, spec.result) for axis in pattern.axes]
    read = {label for p in spec.operands for axis in p.axes for label in axis.index.labels}
    placed = [axis.index.plain for axis in spec.result.axes if axis.kind == "label"]
    if not set(spec.labels) <= set(string.ascii_letters):
        yield "labels beyond a-z and A-Z"
    if "(" in spec.text or any(axis.kind not in ("label", "dots") for axis in axes):
        yield "groups or index arithmetic"
    if len(set(placed)) < len(placed):
        yield "repeated label in the result"
    if not read.issuperset(placed):
        yield "label that is only in the result"


def _in_ascii(binding: Binding) -> str | None:
    spec = binding.spec
    foreign = [label for label in spec.labels if label not in set(string.ascii_letters)]
    foreign = [label.lstrip("_") or label for label in foreign]  # the digit 2 is the label `_2`
    letters = as_letters(foreign, spec.labels)
    if not foreign or len(letters) < len(foreign):
        return None
    result = "".join(str(axis.index).lstrip("_") or "_" for axis in spec.result.axes)
    text = f"{spec.text}->{result}" if spec.implicit else spec.text
    longest_first = sorted(foreign, key=len, reverse=True)
    return re.sub("|".join(longest_first), lambda label: letters[label[0]], text)
