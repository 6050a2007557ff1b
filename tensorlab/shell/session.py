"""What the commands share: the user's variables, the operation in hand and a place in its loops."""

from dataclasses import dataclass, field

from rich.console import Console

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.terminal.screen import Screen, View


@dataclass
class Session:
    variables: dict[str, object] = field(default_factory=dict)
    console: Console = field(default_factory=Console)
    current: Operation | None = None
    step: int | None = None  # how many times the loops have gone round; None before they start
    derived_from: Operation | None = None  # if the operation in hand is a gradient
    exercise: str | None = None  # the name of the one that is open
    strayed: bool = False  # a spec has been entered since it was opened or answered

    @property
    def operation(self) -> Operation:
        if self.current is None:
            raise TensorlabError("There is no spec yet. Begin with one, such as ij,jk->ik.")
        return self.current

    def open(self, operation: Operation) -> None:
        self.current, self.step, self.strayed = operation, None, True

    def show(self, view: View, *args: object) -> None:
        """Draw a view of the operation in hand."""
        self.draw(view, self.operation, *args)

    def draw(self, view: View, subject: object, *args: object) -> None:
        screen = Screen(view, subject, *args, derived_from=self.derived_from)
        self.console.print(screen, crop=False)

    def say(self, words: str) -> None:
        self.draw(lambda pen, text: [pen.wrap(text)], words)
