"""Read the text of a PTX module, which the assembler has already found to be well formed."""

import functools
import re
from typing import NamedTuple

from tests.backends.ptx.arithmetic import TYPES, Fault

VARIABLE = r"\.(global|const|shared|local) \.align (\d+) \.b8\s+([\w$]+)\[(\d+)\](?: = \{(.*)\})?;"
FUNCTION = r"\.(?:entry|func)\s+(?:\([^()]*\))?\s*([\w$]+)\(([^()]*)\)\s*\{(.*?)\n\s*\n\}"
STATEMENT = r"[\s{}]*(?:([\w$]+):|(?:@(\S+)\s+)?([\w.:]+)([^;]*);)"


class Instruction(NamedTuple):
    guard: str | None
    opcode: str
    operands: list  # a list among them stands for a vector, or for the arguments of a call


class Function(NamedTuple):
    parameters: dict  # name to size in bytes
    instructions: list
    labels: dict


class Module(NamedTuple):
    variables: list  # the space, alignment, name, size and first bytes of each
    functions: dict


@functools.lru_cache(maxsize=64)
def parse(ptx):
    ptx = re.sub(r"//.*", "", ptx)
    variables = [
        (space, int(alignment), name, int(size), [int(x) for x in values.split(",") if x])
        for space, alignment, name, size, values in re.findall(VARIABLE, ptx)
    ]
    functions = re.findall(FUNCTION, ptx, re.DOTALL)
    return Module(variables, {name: _function(*parts) for name, *parts in functions})


def _function(header, body):
    declared = re.findall(r"\.param \.(\w+) (?:\.ptr \.align \d+ )?([\w$]+)", header)
    function = Function({name: TYPES[kind].itemsize for kind, name in declared}, [], {})
    if unread := re.sub(STATEMENT, "", body).strip("{} \t\n"):
        raise Fault(f"{unread} is not a known instruction")
    for label, guard, opcode, rest in re.findall(STATEMENT, body):
        if label:
            assert label not in function.labels
            function.labels[label] = len(function.instructions)
        elif opcode not in (".reg", ".param", ".local", ".shared", ".pragma"):
            texts = re.findall(r"[{(][^})]*[})]|[^,\s]+", rest)
            operands = [re.findall(r"[^,\s]+", x[1:-1]) if x[0] in "{(" else x for x in texts]
            function.instructions.append(Instruction(guard or None, opcode, operands))
    return function
