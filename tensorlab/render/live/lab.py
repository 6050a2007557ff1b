"""The live workbench. Each trait is one thing that a person can change."""

import html
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import traitlets as t

from tensorlab.backends.arrays import Elsewhere
from tensorlab.backends.registry import BACKENDS
from tensorlab.core.bind import COMBINERS
from tensorlab.core.errors import TensorlabError
from tensorlab.core.nest import REDUCTIONS
from tensorlab.explain.draft import LAYOUTS, Draft, typed_value
from tensorlab.explain.editing import needed_sizes, shapes_text, understand_typed
from tensorlab.explain.gallery import GALLERY
from tensorlab.explain.operation import Operation, Options, understand
from tensorlab.explain.threads import gpu_threads
from tensorlab.notation.shapes import parse_shape
from tensorlab.render.assets import WORKBENCH_STYLES, styles
from tensorlab.render.live.running import timing_data
from tensorlab.render.live.widget import Answering, module, problem_data
from tensorlab.render.page import fragment
from tensorlab.render.scene.text import colours_of, typed_pieces
from tensorlab.render.view.gpu import traffic_data
from tensorlab.render.view.panes import PANES
from tensorlab.render.view.subject import Choices
from tensorlab.render.view.workbench import view

MENUS = {
    "examples": [entry.title for entry in GALLERY],
    "backend": ["auto", *BACKENDS],
    "reduce": REDUCTIONS,
    "combine": COMBINERS,
    "layouts": LAYOUTS,
}
# A trait tagged `asks` changes the operation, and one tagged `shows` only the picture of it.
ASKS, SHOWS = {"sync": True, "asks": True, "shows": True}, {"sync": True, "shows": True}


class Workbench(Answering):
    _esm = module("lab/lab.js", styles(*WORKBENCH_STYLES, "lab"))

    spec = t.Unicode().tag(**ASKS)
    shapes = t.Unicode().tag(**ASKS)
    sizes = t.Dict().tag(**ASKS)
    reduce = t.Enum(REDUCTIONS, "sum").tag(**ASKS)
    combine = t.Enum(COMBINERS, "multiply").tag(**ASKS)
    layouts = t.Dict(t.Enum(LAYOUTS)).tag(**ASKS)
    edits = t.Dict().tag(asks=True, shows=True)  # by an operand's name and shape, and then by cell
    loop_order = t.List(t.Unicode()).tag(**SHOWS)
    starts = t.Dict(t.Int(min=0)).tag(**SHOWS)
    pane = t.Enum([*PANES, ""], "loops").tag(**SHOWS)
    gradient = t.Int(0, min=0).tag(**SHOWS)
    rung = t.Unicode().tag(**SHOWS)
    backend = t.Enum(MENUS["backend"], "auto").tag(sync=True)
    cursor = t.Dict(t.Int()).tag(sync=True)

    # From Python to the browser.
    menus = t.Dict(MENUS).tag(sync=True)
    view = t.Any().tag(sync=True)
    status = t.Dict().tag(sync=True)
    timing = t.Dict().tag(sync=True)

    def __init__(self, given: Sequence[Any], options: Mapping[str, Any], **traits: Any) -> None:
        actions = (self.example, self.reshape, self.resize, self.pan, self.edit, self.run)
        super().__init__({f.__name__: f for f in actions} | {"traffic": self._traffic}, **traits)
        self.operation: Operation | None = None  # the last one that made sense
        self._given, self._options = given, options
        self._drawn: object = None
        self._mistake: Exception | None = None
        self.observe(self._refresh, self.trait_names(shows=True))
        self.observe(lambda _: self.set_trait("timing", {}), self.trait_names(asks=True))
        self._refresh()

    def example(self, title: str) -> None:
        """Show an entry of the gallery."""
        entry = next((entry for entry in GALLERY if entry.title == title), None)
        if entry is None:
            raise TensorlabError(f"The gallery has no {title!r}. See lab.menus['examples'].")
        made = understand(entry.spec, entry.shapes, Options.of(entry.options))
        with self.hold_sync(), self.hold_trait_notifications():
            self.spec, self.shapes, self.sizes = entry.spec, "", made.nest.sizes
            self.reduce, self.combine = made.options.reduce, made.options.combine
            self.layouts, self.loop_order, self.starts, self.cursor = {}, [], {}, {}

    def reshape(self, shapes: str) -> None:
        """Fix the operands' shapes, and forget the sizes that they decide. "" frees them."""
        with self.hold_sync(), self.hold_trait_notifications():
            self.sizes = needed_sizes(self.operation) if self.operation and shapes else self.sizes
            self.shapes = shapes

    def resize(self, label: str, size: int | str) -> None:
        """Change the size of one index. The shapes follow."""
        sizes = self._shown.nest.sizes | {label: _whole(size)}
        with self.hold_sync(), self.hold_trait_notifications():
            self.shapes, self.sizes = "", sizes

    def pan(self, label: str, start: int | str) -> None:
        """Move the window, so that it shows this index from `start` on."""
        self.starts = self.starts | {label: _whole(start)}

    def edit(self, name: str, cell: Sequence[int], value: object) -> None:
        """Change one cell in the lab. The array that it came from stays as it is."""
        operands = dict(zip(self._shown.program.inputs, self._shown.operands, strict=True))
        operand = next((x for buffer, x in operands.items() if buffer.name == name), None)
        if operand is None or isinstance(operand, Elsewhere):
            raise TensorlabError(f"There is no operand {name!r} in host memory to edit.")
        if len(cell) != len(operand.shape) or not all(map(_within, cell, operand.shape)):
            raise TensorlabError(f"{name} has shape {operand.shape}, so it has no cell {cell}.")
        key, change = (
            f"{name}{operand.shape}",
            {tuple(cell): typed_value(str(value), operand.dtype)},
        )
        self.edits = self.edits | {key: self.edits.get(key, {}) | change}

    def run(self) -> None:
        """Time the operation on `backend`, on a thread, so that typing goes on meanwhile."""
        operation, asked = self._shown, self.trait_values(asks=True)

        def work() -> None:
            timing = timing_data(operation, self.backend)
            if asked == self.trait_values(asks=True):
                self.timing = timing

        self.timing = {"text": f"Running on {self.backend}…", "running": True}
        threading.Thread(target=work, daemon=True).start()

    @property
    def _shown(self) -> Operation:
        if self.operation is None:
            raise TensorlabError(self.status["problem"]["message"])
        return self.operation

    def _traffic(self, rung: str, step: int, block: int, warp: int) -> list[dict[str, Any]]:
        return traffic_data(gpu_threads(self._shown, rung, step), block, warp)

    def _refresh(self, _change: object = None) -> None:
        if self._drawn == (wanted := self.trait_values(shows=True)):
            return  # several traits changed at once
        self._drawn, self._mistake = wanted, None
        with self.hold_sync():
            try:
                operation = self._understand()
                self.view = self._view(operation)
            except Exception as error:  # a notebook would show it nowhere
                self._mistake, pieces = error, typed_pieces(self.spec, None, None)
                self.status = self.status | {"pieces": pieces, "problem": problem_data(error)}
                return
            assert operation.binding is not None
            self.operation, spelling = operation, operation.binding.spec.spelling
            self.status = {
                "pieces": typed_pieces(self.spec, spelling, colours_of(operation)),
                "shapes": shapes_text([x.shape for x in operation.operands]),
                "problem": None,
            }

    def _understand(self) -> Operation:
        options = {**self._options, "sizes": self.sizes}
        options |= {"reduce": self.reduce, "combine": self.combine}
        operation = understand_typed(self.spec, self.shapes, self._given, options)
        operands = []
        for buffer, x in zip(operation.program.inputs, operation.operands, strict=True):
            layout = self.layouts.get(buffer.name, LAYOUTS[0])
            edits = self.edits.get(f"{buffer.name}{x.shape}", {})
            if (edits or layout != LAYOUTS[0]) and not isinstance(x, Elsewhere):
                x = Draft(x.shape, x.dtype, source=x, layout=layout, edits=edits)
            operands.append(x)
        return replace(operation, operands=tuple(operands))

    def _view(self, operation: Operation) -> dict[str, Any]:
        panes, framing = [self.pane] if self.pane else [], self._framing(operation)
        return view(operation, panes, gradient=self.gradient, rung=self.rung, **framing)

    def _framing(self, operation: Operation) -> dict[str, Any]:
        applies = sorted(self.loop_order) == sorted(operation.nest.sizes) and self.reduce == "sum"
        return {"loop_order": self.loop_order if applies else (), "starts": self.starts}

    def _saved(self) -> str:
        if self._mistake:
            return f"<pre>{html.escape(str(self._mistake))}</pre>"
        choices = Choices(self.pane, self.gradient, self.rung)
        return fragment(self._shown, choices, **self._framing(self._shown))


def _within(position: int, size: int) -> bool:
    return 0 <= position < size


def _whole(text: int | str) -> int:
    if not str(text).isdecimal():
        raise TensorlabError(f"Write a whole number, 0 or more, not {text!r}.")
    return parse_shape(str(text))[0]
