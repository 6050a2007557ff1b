"""What the live widgets share in a notebook: their browser code, and a saved picture."""

import re
import uuid
from collections.abc import Callable

import anywidget
import traitlets as t
from IPython.display import publish_display_data, update_display

from tensorlab.display.html.assets import embedded, script, to_json
from tensorlab.display.html.markup import Html, tag
from tensorlab.display.live.answering import Answering

STAND_IN = "tensorlab_stand_in"  # in the metadata of an output that only a live notebook needs
NO_WIDGETS = tag("span", class_="tensorlab-no-widgets")

Bundle = dict[str, object]  # by MIME type


def module(entry: str, css: str) -> str:
    """The entry module as anywidget wants it."""
    return (
        f"const {{ render }} = {script(entry)};\n"
        f"export default {{ render: ({{ model, el }}) => render(model, el, {to_json(css)}) }};"
    )


class InNotebook(anywidget.AnyWidget, Answering):
    """It is displayed as two outputs: the widget, and a picture of it that needs no kernel.

    The browser has the second one renewed as the widget changes, so a saved notebook holds the
    latest.
    """

    saved_key = t.Unicode().tag(sync=True)  # marks the second output

    def __init__(self, actions: dict[str, Callable[..., object]], **traits: object) -> None:
        actions = actions | {"saved": self._stand_in, "save": self._update_stand_in}
        actions["prepare"] = self._prepare
        actions["wait"] = lambda: None  # answered once all before it are
        super().__init__(actions=actions, saved_key=uuid.uuid4().hex, **traits)
        self.on_msg(lambda _widget, message, _buffers: self._answer(message))

    def _repr_mimebundle_(self, **options: Bundle) -> tuple[Bundle, Bundle]:
        """With the saved picture, for a viewer that cannot show widgets."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"text/html": self._saved()}, metadata

    def _ipython_display_(self) -> None:
        data, metadata = super()._repr_mimebundle_() or ({}, {})
        publish_display_data(data | {"text/html": NO_WIDGETS}, metadata | {STAND_IN: True})
        publish_display_data(self._stand_in(), transient={"display_id": self.saved_key})

    def _stand_in(self) -> dict[str, str]:
        picture = self._saved()
        static = Html(re.sub(r"(?s)<script\b.*?</script>", "", picture))
        host = embedded("standin.js", "opacity:0.7;margin:0 0 6px", picture, static)
        return {"text/html": tag("div", host, data_saved=self.saved_key)}

    def _update_stand_in(self) -> None:
        update_display(self._stand_in(), display_id=self.saved_key, raw=True)
