"""What a program that was lifted from array code knows about that code."""

import linecache
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.common.errors import Note


class Place(NamedTuple):
    """A line of Python."""

    file: str
    line: int

    def __str__(self) -> str:
        if self.file.startswith("<code "):  # it was pasted
            return f"Line {self.line}"
        return self.cell or f"{os.path.basename(self.file)}:{self.line}"

    @property
    def cell(self) -> str | None:
        """If it is in a notebook, as IPython's tracebacks name it."""
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        name_of = getattr(shell and shell.compile, "format_code_name", None)  # IPython 7 has none
        cell = name_of(self.file) if name_of else None
        return f"{' '.join(cell)}, line {self.line}" if cell else None

    @property
    def code(self) -> str:
        """Empty if the source is not at hand."""
        return linecache.getline(self.file, self.line).strip()

    @property
    def quoted(self) -> str:
        """As a traceback has it."""
        return f'  File "{self.file}", line {self.line}\n    {self.code}'.rstrip()


@dataclass(frozen=True, eq=False)
class Lifting:
    places: tuple[Place | None, ...]  # one for each line
    inputs: Mapping[str, object]  # by each operand's name, the array that the front end gave
    notes: tuple[Note, ...] = ()
    opaque: tuple[str, ...] = ()  # the operands that stand for steps which have no lines
    hidden: frozenset[str] = frozenset()  # the operands that such steps depend on
    einsum: str | None = None  # NumPy code, if the lines multiply out to an einsum
