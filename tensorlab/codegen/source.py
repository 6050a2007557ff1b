"""What every backend's source has in common: safe names, indented lines and constants."""

import keyword
import re
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.codegen import scalars
from tensorlab.common.errors import series
from tensorlab.common.syntax import IN_NAME
from tensorlab.ir.nest import Nest, reserve
from tensorlab.ir.program import Program

ALWAYS_RESERVED = frozenset(
    {
        "np",
        "range",
        "min",
        "max",
        "abs",
        "total",
        "term",
        "best",
        "winner",
        "peak",
        *scalars.KNOWN,
        *keyword.kwlist,
    }
)


def with_safe_names(program: Program, reserved: Collection[str]) -> Program:
    """The program with each label and buffer name turned into an identifier of its own."""
    taken = set(reserved)
    labels = identifiers((label for nest in program.stages for label in nest.sizes), taken)
    names = identifiers((buffer.name for buffer in program.buffers), taken)
    nests = tuple(nest.relabelled(labels) for nest in program.stages)
    return replace(program, stages=nests).map_buffers(
        lambda x: x if names[x.name] == x.name else replace(x, name=names[x.name])
    )


def identifiers(names: Iterable[str], taken: set[str]) -> dict[str, str]:
    """One for each name, which is then taken.

    Python reads look-alike letters as one name, so they are told apart here.
    """
    taken |= ALWAYS_RESERVED

    def identifier(name: str) -> str:
        name = unicodedata.normalize("NFKC", name)
        name = "".join(x if f"x{x}".isidentifier() and re.match(IN_NAME, x) else "_" for x in name)
        name = name if name.isidentifier() and not name.startswith("__") else f"x{name}"
        return reserve(f"{name}_" if name in taken else name, taken)

    return {name: identifier(name) for name in dict.fromkeys(names)}


def comment(text: str, width: int = 88) -> list[str]:
    """Whatever is in the text, it cannot end a line."""
    text = "".join(char if char.isprintable() else " " for char in text)
    return textwrap.wrap(text, width, initial_indent="# ", subsequent_indent="# ")


def about(nest: Nest) -> str:
    """A stage of a fused kernel, in words for the comment above it."""
    text, summed = str(nest), series(loop.label for loop in nest.summed)
    if nest.source:
        text = f"Line {nest.source.line + 1}{', backward' * nest.source.backward}: {text}"
    return f"{text}, over {summed}" if summed else text


def safe_nest(nest: Nest, reserved: Collection[str]) -> Nest:
    return with_safe_names(Program(nest.buffers[:-1], (nest,)), reserved).stages[0]


class Lines:
    """Source code, written a line at a time."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = 0

    def add(self, *lines: str) -> None:
        self.lines += ["    " * self.depth + line if line else "" for line in lines]

    def open(self, header: str) -> None:
        """Start a block. It ends with the `scope` around it."""
        self.add(f"{header}:")
        self.depth += 1

    def open_if(self, conditions: Iterable[str]) -> None:
        if condition := " and ".join(conditions):
            self.open(f"if {condition}")

    @contextmanager
    def scope(self, header: str = "") -> Iterator[None]:
        depth = self.depth
        if header:
            self.open(header)
        yield
        self.depth = depth

    def __str__(self) -> str:
        return "\n".join(self.lines) + "\n"


def literal(value: complex) -> str:
    return repr(value).replace("inf", "np.inf")


def type_name(dtype: np.dtype) -> str:
    return {"b": "np.bool_", "O": "object", "V": f'"{dtype}"'}.get(dtype.kind, f"np.{dtype.name}")


def half_name(dtype: np.dtype) -> str:
    """What follows `from_` and `to_` in the names of its two functions in `halves.py`."""
    return "half" if dtype == np.float16 else dtype.name


def typed(value: complex, dtype: np.dtype) -> str:
    """A constant for a compiled kernel, where a bare `0.0` would be a float64."""
    if dtype == np.int64 and isinstance(value, int):
        return literal(int(value))
    return f"{type_name(dtype)}({literal(value)})"


def with_glossary(sources: list[str], glossary: dict[str, str]) -> str:
    """Kernels in the order in which they run, under a line on each special name that they use."""
    if not sources:
        return "# There are no terms, so no kernel runs.\n"
    code = "\n\n".join(sources)
    return "".join(f"# {line}\n" for name, line in glossary.items() if name in code) + "\n" + code


def define(source: str, name: str, **known: Any) -> Callable[..., Any]:
    """Run the source, and return the function that it defines."""
    namespace = {"__name__": "tensorlab_kernel", "np": np, **scalars.KNOWN, **known}
    exec(compile(source, "<tensorlab>", "exec"), namespace)
    return namespace[name]
