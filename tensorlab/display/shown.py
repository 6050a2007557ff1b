"""The one way in which an object shows itself: in a terminal, in a notebook and as a page."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from tensorlab.display.html.markup import document

if TYPE_CHECKING:
    from tensorlab.display.terminal.screen import Screen


class Shown(ABC):
    """A subclass imports its renderers inside its two methods, so only showing it loads Rich."""

    @abstractmethod
    def __rich__(self) -> Screen: ...

    @abstractmethod
    def _repr_html_(self) -> str: ...

    def _page_title(self) -> str:
        return type(self).__name__

    def to_html(self) -> str:
        """The picture as the text of one web page, which needs no kernel and no network."""
        return document(self._page_title(), self._repr_html_())

    def __repr__(self) -> str:
        from tensorlab.display.terminal.screen import plain_text

        return plain_text(self.__rich__())
