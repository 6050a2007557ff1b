"""The lab of a web page, whose Python runs in the browser. widgets/site/model.js talks to it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import traitlets as t

from tensorlab.common.errors import TensorlabError
from tensorlab.display.live.answering import Request
from tensorlab.display.live.lab import MENUS, LiveLab
from tensorlab.explore.lab_changes import with_example
from tensorlab.explore.lab_link import DAMAGED, link_to, linked_state

BACKENDS = ["python", "cudasim"]  # a browser has no compiler
ONLY_NUMPY = "This page has only NumPy. To lift other code, install tensorlab."
News = Mapping[str, object]


class PageLab(LiveLab):
    link = t.Unicode().tag(sync=True)
    menus = t.Dict({**MENUS, "backend": BACKENDS}).tag(sync=True)

    def __init__(self, link: str) -> None:
        self._tell: Callable[[News], None] | None = None
        self._holding = False
        self._due: list[Callable[[], None]] = []
        self._unsent = set(self.trait_names(sync=True)) - {"receipt"}
        try:
            super().__init__(replace(linked_state(link), backend=BACKENDS[0]))
        except (t.TraitError, TypeError):
            raise TensorlabError(DAMAGED) from None
        self.observe(self._changed, list(self._unsent))

    def example(self, title: str) -> None:
        """It forgets the arrays, which would otherwise go along in every later link."""
        self._apply(lambda state: with_example(replace(state, given=()), title))

    def lift(self) -> None:
        try:
            super().lift()
        except TensorlabError as error:
            if "No module named" in error.message:
                error.message += f"\n{ONLY_NUMPY}"
            raise

    def take_traits(self) -> dict[str, object]:
        """Those that the page does not have yet."""
        names, self._unsent = sorted(self._unsent), set()
        to_json = {x: self.trait_metadata(x, "to_json", lambda value, _: value) for x in names}
        return {x: to_json[x](getattr(self, x), self) for x in names}

    def receive(
        self, changes: Mapping[str, object], message: Request | None, tell: Callable[[News], None]
    ) -> None:
        """Set these traits, answer the message, and tell the page what comes of it."""
        self._tell = tell
        with self.hold_sync(), self.hold_trait_notifications():
            for name, value in changes.items():
                self.set_trait(name, value)
        if message:
            self._answer(message)
        while self._due:
            self._due.pop()()

    def send(self, content: object) -> None:
        if self._tell:
            self._tell({"traits": self.take_traits(), "message": content})

    @contextmanager
    def hold_sync(self) -> Iterator[None]:
        held, self._holding = self._holding, True
        try:
            yield
        finally:
            self._holding = held
        self._sync()

    def _changed(self, change: t.Bunch) -> None:
        self._unsent.add(change.name)
        self._sync()

    def _sync(self) -> None:
        if self._unsent and not self._holding:
            self.send(None)

    def _start(self, work: Callable[[], None]) -> None:
        """A browser's Python has no threads. It answers first, and the page can stop the work."""
        self._due.append(work)

    def _publish(self, redraw: bool) -> None:
        super()._publish(redraw)
        self.link = link_to(self._state)
