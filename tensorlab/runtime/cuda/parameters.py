"""What a kernel is passed besides its buffers: numbers that change, and places for reports."""

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorlab.runtime.templates import MAX_LOADED, Place, anonymous, with_arguments


class Check(NamedTuple):
    """A call of `checked`."""

    table: int | str  # which of the kernel's buffers the position is from, or else its formula
    signed: bool


@dataclass(frozen=True)
class Parameters:
    """`kernel(*buffers, *numbers, *reciprocals, *reports)`."""

    source: str
    numbers: dict[Place, str]  # the dtype of each
    divisors: tuple[Place, ...]  # each has its reciprocal passed too, as two halves
    checks: tuple[Check, ...]  # each has a report

    @property
    def dtypes(self) -> list[str]:
        """Of the numbers and the reciprocals."""
        return [*self.numbers.values(), *["uint32", "uint32"] * len(self.divisors)]

    def values(self, numbers: Mapping[Place, float]) -> list[float]:
        reciprocals = (half for x in self.divisors for half in reciprocal(int(numbers[x])))
        return [*(numbers[place] for place in self.numbers), *reciprocals]


@functools.lru_cache(maxsize=MAX_LOADED)
def parameters(source: str, opened: frozenset[Place]) -> Parameters:
    """For a kernel that takes the numbers at these places as arguments."""
    module, function, reads = with_arguments(source, opened)
    buffers = [argument.arg for argument in function.args.args]
    places = {read: place for place, (read, _) in reads.items()}
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    divisors, checks = list[Place](), list[Check]()

    def redirect(call: ast.Call, helper: str, *names: str) -> None:
        call.func = ast.Name(helper)
        call.args += [ast.Name(name) for name in names]
        function.args.args += [ast.arg(name) for name in names]

    for call in calls:
        if ast.unparse(call.func) == "divmod32" and call.args[1] in places:
            redirect(call, "divmod_by", f"__high{len(divisors)}", f"__low{len(divisors)}")
            divisors.append(places[call.args[1]])
    for call in calls:
        if ast.unparse(call.func) == "checked":
            read = (x.value for x in ast.walk(call.args[0]) if isinstance(x, ast.Subscript))
            table = next((buffers.index(ast.unparse(x)) for x in read), ast.unparse(call.args[0]))
            redirect(call, "checked", f"__report{len(checks)}")
            checks.append(Check(table, signed=isinstance(call.args[1], ast.UnaryOp)))
    dtypes = {place: dtype for place, (_, dtype) in reads.items()}
    return Parameters(anonymous(ast.unparse(module)), dtypes, tuple(divisors), tuple(checks))


def reciprocal(divisor: int) -> tuple[int, int]:
    """The high and the low 32 bits of a fraction with 64 bits that lies just below 1 / divisor."""
    return divmod((2**64 - 1) // divisor, 2**32)


def divmod_by(number: int, divisor: int, high: int, low: int) -> tuple[np.int64, np.int64]:
    """`divmod32` by two multiplications, since a GPU has no instruction that divides integers.

    (number + 1) times the reciprocal falls short of (number + 1) / divisor, but by no more than
    1 / divisor. So its whole part is the quotient.
    """
    x, half = np.uint64(np.uint32(number)), np.uint64(32)
    upper, lower = np.uint64(high), np.uint64(low)
    quotient = (upper * x + upper + ((lower * x + lower) >> half)) >> half
    return np.int64(quotient), np.int64(np.uint32(x - quotient * np.uint64(divisor)))


def checked(position: int, lowest: int, size: int, report: np.ndarray) -> int:
    """A position that is out of range is reported, and the kernel goes on with a safe one."""
    if lowest <= position < size:
        return position
    report[0] = position
    report[1] = ~size  # never 0, which means that all is well
    return 0
