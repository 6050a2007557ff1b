"""Answering the browser, whether from a notebook's kernel or from the Python of a web page."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import islice
from typing import TypedDict

import traitlets as t

from tensorlab.common.errors import TensorlabError, changed_part
from tensorlab.display.html.markup import Html
from tensorlab.display.model.colouring import underlined
from tensorlab.display.model.schema import ProblemData


class Request(TypedDict):
    id: float
    action: str
    args: list[object]


def problem_data(error: Exception) -> ProblemData:
    if not isinstance(error, TensorlabError):
        return {"message": f"{type(error).__name__}: {error}", "where": [], "repairs": []}
    where = _lines_at_fault(error) if "\n" in error.spec else underlined(error.spec, error.spans)
    repairs = error.suggestions[:3]
    changes = [changed_part(error.spec, repair) for repair in repairs]
    return {"message": error.message, "where": where, "repairs": repairs, "changes": changes}


def _lines_at_fault(error: TensorlabError) -> list[tuple[str, None, bool]]:
    """Only those lines of a program."""
    letters = iter(underlined(error.spec, error.spans))
    shown: list[tuple[str, None, bool]] = []
    for line in error.spec.split("\n"):
        own = [(x.replace("\n", " "), None, on) for x, _, on in islice(letters, len(line) + 1)]
        if any(on for _, _, on in own):
            shown += [("\n" * bool(shown), None, False), *own]
    return shown


class Answering(t.HasTraits):
    """The browser's `kernel.ask(action, ...args)` calls the function of that name in `actions`.

    A subclass carries messages, and keeps the traits tagged `sync` in step, as ipywidgets does.
    """

    # The browser sends a new one with every change of traits. The answer shows that we are alive.
    receipt = t.Float().tag(sync=True)

    def __init__(self, actions: dict[str, Callable[..., object]], **traits: object) -> None:
        super().__init__(**traits)
        self._actions = actions
        self.observe(lambda change: self.send({"id": change.new}), "receipt")

    def send(self, content: object) -> None:
        raise NotImplementedError

    def hold_sync(self) -> AbstractContextManager[None]:
        """The traits that change inside it reach the browser together."""
        raise NotImplementedError

    def _prepare(self) -> bool:
        """Do a little of the work of `_saved` ahead. False if there is none left."""
        return False

    def _saved(self) -> Html:
        """The picture as HTML that needs no kernel."""
        raise NotImplementedError

    def _answer(self, message: Request) -> None:
        try:
            reply = {"value": self._actions[message["action"]](*message["args"])}
        except Exception as error:  # a notebook would show it nowhere
            reply = {"problem": problem_data(error)}
        self.send({"id": message["id"], **reply})
