"""What the live widgets share: browser code, a saved picture, and answering the browser."""

from collections.abc import Callable
from typing import Any

import anywidget
from IPython.display import publish_display_data

from tensorlab.core.errors import TensorlabError
from tensorlab.render.assets import script
from tensorlab.render.embed import embedded, to_json
from tensorlab.render.scene.text import underlined

STAND_IN = "tensorlab_stand_in"  # in the metadata of an output that only JupyterLab needs


def module(entry: str, css: str) -> str:
    """The entry module as anywidget wants it."""
    return (
        f"const {{ render }} = {script(entry)};\n"
        f"export default {{ render: ({{ model, el }}) => render(model, el, {to_json(css)}) }};"
    )


def problem_data(error: Exception) -> dict[str, Any]:
    if not isinstance(error, TensorlabError):
        return {"message": f"{type(error).__name__}: {error}", "where": [], "repairs": []}
    where = underlined(error.spec, error.spans)
    return {"message": error.message, "where": where, "repairs": error.suggestions[:3]}


class Answering(anywidget.AnyWidget):
    """The browser's `kernel.ask(action, ...args)` calls the function of that name in `actions`."""

    def __init__(self, actions: dict[str, Callable[..., Any]], **traits: Any) -> None:
        super().__init__(**traits)
        self._actions = actions
        self.on_msg(self._answer)

    def _saved(self) -> str:
        """The picture as HTML that needs no kernel."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """With the saved picture, for an export or a viewer that cannot show widgets."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"text/html": self._saved()}, metadata

    def _ipython_display_(self) -> None:
        """JupyterLab prefers even a dead widget to its picture, so a second output has that too."""
        data, metadata = self._repr_mimebundle_()
        publish_display_data(data, metadata)
        stand_in = embedded("standin.js", "opacity:0.7;margin:0 0 6px", data["text/html"], "")
        publish_display_data({"text/html": stand_in}, {STAND_IN: True})

    def _answer(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        try:
            reply = {"value": self._actions[message["action"]](*message["args"])}
        except Exception as error:  # a notebook would show it nowhere
            reply = {"problem": problem_data(error)}
        self.send({"id": message["id"], **reply})
