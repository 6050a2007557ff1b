"""What the live widgets share: browser code, a saved picture, and answering the browser."""

import re
import uuid
from collections.abc import Callable
from itertools import islice
from typing import TypedDict

import anywidget
import traitlets as t
from IPython.display import publish_display_data, update_display

from tensorlab.common.errors import TensorlabError, changed_part
from tensorlab.display.html.assets import embedded, script, to_json
from tensorlab.display.html.markup import Html, tag
from tensorlab.display.model.colouring import underlined
from tensorlab.display.model.schema import ProblemData

STAND_IN = "tensorlab_stand_in"  # in the metadata of an output that only a live notebook needs
NO_WIDGETS = tag("span", class_="tensorlab-no-widgets")

Bundle = dict[str, object]  # by MIME type


class Request(TypedDict):
    id: float
    action: str
    args: list[object]


def module(entry: str, css: str) -> str:
    """The entry module as anywidget wants it."""
    return (
        f"const {{ render }} = {script(entry)};\n"
        f"export default {{ render: ({{ model, el }}) => render(model, el, {to_json(css)}) }};"
    )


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


class Answering(anywidget.AnyWidget):
    """The browser's `kernel.ask(action, ...args)` calls the function of that name in `actions`.

    It is displayed as two outputs: the widget, and a picture of it that needs no kernel. The
    browser has the second one renewed as the widget changes, so a saved notebook holds the latest.
    """

    # The browser sends a new one with every change of traits. The answer shows that we are alive.
    receipt = t.Float().tag(sync=True)
    saved_key = t.Unicode().tag(sync=True)  # marks the second output

    def __init__(self, actions: dict[str, Callable[..., object]], **traits: object) -> None:
        super().__init__(saved_key=uuid.uuid4().hex, **traits)
        self._actions = actions | {"saved": self._stand_in, "save": self._update_stand_in}
        self._actions["wait"] = lambda: None  # answered once all before it are
        self.on_msg(self._answer)
        self.observe(lambda change: self.send({"id": change.new}), "receipt")

    def _saved(self) -> Html:
        """The picture as HTML that needs no kernel."""
        raise NotImplementedError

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

    def _answer(self, _widget: object, message: Request, _buffers: object) -> None:
        try:
            reply = {"value": self._actions[message["action"]](*message["args"])}
        except Exception as error:  # a notebook would show it nowhere
            reply = {"problem": problem_data(error)}
        self.send({"id": message["id"], **reply})
