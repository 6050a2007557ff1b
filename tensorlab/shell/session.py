"""What the commands share: the user's variables, the operation in hand and a place in its loops."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rich.console import Console

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.terminal.screen import Screen, View
from tensorlab.explain.backward import backward
from tensorlab.explore.typed_line import Line
from tensorlab.shell.chain import Chain
from tensorlab.shell.entering import Entered, enter, refreshed


def program_with(program: Operation, name: str) -> Operation:
    """The program, or for a tensor such as dS, the first of its backward passes that has it."""
    if name.startswith("d") and all(x.name != name for x in program.program.buffers):
        for buffer in program.program.inputs:
            with suppress(TensorlabError):  # it has no gradient
                gradient = backward(program, buffer.name)
                if any(x.name == name for x in gradient.program.buffers):
                    return gradient
    return program


@dataclass
class Session:
    variables: dict[str, object] = field(default_factory=dict)
    console: Console = field(default_factory=Console)
    current: Operation | None = None
    step: int | None = None  # how many times the loops have gone round; None before they start
    derived_from: Operation | None = None  # if the operation in hand is a gradient
    exercise: str | None = None  # the name of the one that is open
    strayed: bool = False  # a spec has been entered since it was opened or answered
    chain: Chain = field(default_factory=Chain)
    entered: Entered | None = None  # the lines that the operation in hand comes from
    unchecked: bool = False  # Python may have run since those were held to the variables
    outer: Operation | None = None  # the program, while one of its lines is open
    opened: str = ""  # that line's name or number
    inputs: Sequence[Path] = ()  # files that no command may replace
    offer: Callable[[str], None] | None = None  # puts lines at the next prompt, or in a new cell

    @property
    def operation(self) -> Operation:
        if self.current is None:
            raise TensorlabError("There is no spec yet. Begin with one, such as ij,jk->ik.")
        if self.entered and self.unchecked:
            now = refreshed(self.entered, self.chain, self.variables)
            if now is not self.entered:
                opened = self.outer and self.opened
                self._take(now)
                if opened:
                    with suppress(TensorlabError):  # unless that line has left the chain
                        self.open_line(opened)
            self.unchecked = False
        return self.current

    @property
    def whole(self) -> Operation:
        """The operation in hand, or the program that it is a line of."""
        operation = self.operation
        return self.outer or operation

    def enter(self, text: str | Line) -> None:
        self._take(enter(text, self.chain, self.variables))

    def _take(self, entered: Entered) -> None:
        self.open(entered.operation, entered if entered.roots else None)
        if entered.remarks:
            self.say(" ".join(entered.remarks))

    def open(self, operation: Operation, entered: Entered | None = None) -> None:
        self.current, self.step, self.strayed = operation, None, True
        self.entered, self.unchecked, self.outer, self.derived_from = entered, False, None, None

    def open_line(self, name: str, of: Operation | None = None) -> None:
        """A line, by its number or its tensor, of the program in hand or of one derived from it."""
        whole = self.whole
        program = program_with(of or whole, name)
        numbers = map(str, range(1, len(program.listing.lines) + 1)) if program.listing else ()
        self.current = program.line(int(name) - 1 if name in numbers else name)
        self.step, self.outer, self.derived_from, self.opened = None, whole, whole, name

    def close_line(self) -> None:
        self.open(self.whole, self.entered)

    def show(self, view: View, *args: object) -> None:
        """Draw a view of the operation in hand."""
        self.draw(view, self.operation, *args)

    def draw(self, view: View, subject: object, *args: object) -> None:
        screen = Screen(view, subject, *args, derived_from=self.derived_from)
        self.console.print(screen, crop=False)

    def say(self, words: str) -> None:
        self.draw(lambda pen, text: [pen.wrap(text)], words)
