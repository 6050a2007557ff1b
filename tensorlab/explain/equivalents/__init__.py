"""The same operation in NumPy and in PyTorch, without einsum."""

import re
from dataclasses import replace

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.codegen.source import with_safe_names
from tensorlab.common.phrases import is_number
from tensorlab.explain.equivalents.libraries import NUMPY, RESERVED, TORCH, Library, array_code
from tensorlab.explain.equivalents.statements import statements
from tensorlab.ir.expression import Const
from tensorlab.ir.program import Program

_IMPORTS = {
    r"\bsliding_window_view\(": "from numpy.lib.stride_tricks import sliding_window_view",
    r"\bmath\.": "import math",
    r"\bscipy\.special\.": "import scipy.special",
}


def equivalents(operation: Operation) -> dict[str, str]:
    """Lines of Python, keyed by "numpy" and "torch", that assign the result to its name.

    They use the operands' names, and expect `np` or `torch` to be imported.
    """
    if operation.program.rounds:
        return dict.fromkeys(("numpy", "torch"), "# This library has no fixed-point rounding.")
    written = operation.program.without_idle_stages()  # a program's lines stay whole
    program = with_safe_names(written if operation.nest.source else operation.job.program, RESERVED)
    return {"numpy": _code(operation, program, NUMPY), "torch": _code(operation, program, TORCH)}


def _code(operation: Operation, program: Program, library: Library) -> str:
    converted = {
        buffer: replace(buffer, name=library.cast(buffer.name, buffer.dtype))
        for buffer, operand in zip(program.inputs, operation.operands, strict=True)
        if operand.dtype.name != buffer.dtype.name
    }
    for old, buffer, x in zip(
        operation.program.inputs, program.inputs, operation.operands, strict=True
    ):
        if is_number(old.name) and isinstance(x, np.ndarray) and not x.shape:
            value = array_code(Const(x.item(), x.dtype), library, str)
            number = f"{library.module}.asarray({value}, dtype={library.dtype(buffer.dtype)})"
            converted[buffer] = replace(buffer, name=number)
    program = program.map_buffers(lambda buffer: converted.get(buffer, buffer))
    lines = statements(program, library)
    imports = (text for name, text in _IMPORTS.items() if any(re.search(name, x) for x in lines))
    return "\n".join([*imports, *lines])
