"""What the live widgets share: their browser code, and answering the browser's questions."""

from collections.abc import Callable
from typing import Any

import anywidget

from tensorlab.core.errors import TensorlabError
from tensorlab.render.assets import script
from tensorlab.render.embed import to_json
from tensorlab.render.scene.text import underlined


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

    def _answer(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        try:
            reply = {"value": self._actions[message["action"]](*message["args"])}
        except Exception as error:  # a notebook would show it nowhere
            reply = {"problem": problem_data(error)}
        self.send({"id": message["id"], **reply})
