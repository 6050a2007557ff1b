"""The live workbench. It holds one State, and its traits are that state's fields."""

import json
import threading
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

import traitlets as t

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.html.listing_page import LISTING_STYLES, SavedListing
from tensorlab.display.html.markup import Html, joined, tag
from tensorlab.display.html.workbench_page import fragment
from tensorlab.display.live.answering import Answering, problem_data
from tensorlab.display.live.editor import editor_data
from tensorlab.display.live.run_button import timing_data
from tensorlab.display.model.colouring import Colours
from tensorlab.display.model.listing_data import ListingModel
from tensorlab.display.model.listing_rows import has_lines
from tensorlab.display.model.panes import PANES, traffic_data
from tensorlab.display.model.scene import scenes
from tensorlab.display.model.schema import (
    BackwardData,
    FusionData,
    LineData,
    ListingData,
    TrafficData,
    ViewData,
)
from tensorlab.display.model.workbench import Choices, workbench
from tensorlab.explain.parallelism import gpu_threads
from tensorlab.explore import lab_changes, lab_code
from tensorlab.explore.edited_operand import LAYOUTS, Draft
from tensorlab.explore.gallery import GALLERY
from tensorlab.explore.lab_call import call_for
from tensorlab.explore.lab_operation import is_reordered, operation_of, sizes_in_use
from tensorlab.explore.lab_state import CHOICES, State, named_text, shapes_text, unpacked
from tensorlab.notation.shapes import parse_shape
from tensorlab.runtime.registry import backend

LAB_STYLES = (*LISTING_STYLES, "lab")
MENUS = {
    "examples": [entry.title for entry in GALLERY],
    "layouts": LAYOUTS,
    **CHOICES,
}
FIELD = {"sync": True, "field": True}  # a trait that is the State's field of that name
WRAPPED = "white-space:pre-wrap;font-family:monospace;margin:0 0 8px"


class LiveLab(Answering):
    spec = t.Unicode().tag(**FIELD)
    shapes = t.Unicode().tag(**FIELD)
    sizes = t.Dict().tag(**FIELD)
    reduce = t.Enum(CHOICES["reduce"], "sum").tag(**FIELD)
    combine = t.Enum(CHOICES["combine"], "multiply").tag(**FIELD)
    names = t.Tuple().tag(field=True)
    edits = t.Dict(t.Dict()).tag(field=True)
    layouts = t.Dict(t.Enum(LAYOUTS)).tag(**FIELD)
    loop_order = t.List(t.Unicode()).tag(**FIELD)
    backend = t.Enum(CHOICES["backend"], "auto").tag(**FIELD)
    fuse = t.Bool(True).tag(**FIELD)
    starts = t.Dict(t.Int(min=0)).tag(**FIELD)
    pane = t.Enum([*PANES, ""], "loops").tag(**FIELD)
    gradient = t.Int(0, min=0).tag(**FIELD)
    rung = t.Unicode().tag(**FIELD)
    cursor = t.Dict(t.Int()).tag(**FIELD)
    cell = t.List(t.Unicode() | t.Int()).tag(**FIELD)

    # From Python to the browser.
    menus = t.Dict(MENUS).tag(sync=True)
    # As text, which ipywidgets does not search cell by cell for buffers.
    view = t.Any().tag(sync=True, to_json=lambda view, _widget: json.dumps(view))
    status = t.Dict().tag(sync=True)
    timing = t.Dict().tag(sync=True)

    def __init__(self, state: State, **fields: object) -> None:
        actions: list[Callable[..., object]] = [
            self.example,
            self.repair,
            self.reshape,
            self.resize,
            self.pan,
        ]
        actions += [self.edit, self.reset, self.run, self.lift]
        actions += [self._traffic, self._line, self._backward, self._fusion, self._cuda]
        super().__init__({f.__name__.lstrip("_"): f for f in actions}, **fields)
        self._lock = threading.RLock()  # the browser is answered beside running cells
        self._state = lab_changes.changed(state, **{name: getattr(self, name) for name in fields})
        self._opening = self._state
        self._drawn: tuple[State, Operation] | None = None  # the last that made sense
        self._mistake: Exception | None = None
        self._model: ListingModel | None = None
        self._saving: SavedListing | None = None
        self._fields: dict[str, object] = {}  # what the traits were last set to
        self._publish(redraw=True)
        self.observe(self._follow_traits, self.trait_names(field=True))

    def example(self, title: str) -> None:
        """Show an entry of the gallery."""
        self._apply(lab_changes.with_example, title)

    def repair(self, spec: str) -> None:
        """Put another spec in the box, and keep the rest of a pasted call."""
        self._apply(lab_changes.repaired, spec)

    def reshape(self, shapes: str) -> None:
        """Fix the operands' shapes, and forget the sizes that they decide. "" frees them."""
        self.shapes = shapes

    def resize(self, label: str, size: int | str) -> None:
        """Change the size of one index. The shapes follow."""
        self._apply(lab_changes.resized, label, _whole(size))

    def pan(self, label: str, start: int | str) -> None:
        """Move the window, so that it shows this index from `start` on."""
        self.starts = self.starts | {label: _whole(start)}

    def edit(self, name: str, cell: Sequence[int], value: object) -> None:
        """Change one cell in the lab. The array that it came from stays as it is."""
        self._apply(lab_changes.edited, name, tuple(map(int, cell)), str(value))

    def reset(self) -> None:
        """Undo the edits to the cells in the picture."""
        self._apply(lab_changes.without_edits)

    def lift(self) -> None:
        """Run the Python in the box, and put its index notation there. Nothing else runs it."""
        with self._lock, self.hold_sync():
            new, remarks = lab_code.lifted(self._state)
            self._apply(lambda _: new)
            self.timing = {"text": remarks}

    def run(self) -> None:
        """Time the operation on `backend`, on a thread, so that typing goes on meanwhile."""
        with self._lock:
            state, operation = self._state, self._current()
            if self._mistake:
                raise self._mistake
            self.timing = {"text": f"Running on {state.backend}…", "running": True}

        def work() -> None:
            timing = timing_data(operation)
            with self._lock:
                if self._state.work == state.work:
                    self.timing = dict(timing)

        self._start(work)

    def _start(self, work: Callable[[], None]) -> None:
        threading.Thread(target=work, daemon=True).start()

    @property
    def operation(self) -> Operation:
        """The one in the picture, which stays while the text is invalid."""
        if self._drawn is None:
            raise TensorlabError(self.status["problem"]["message"])
        return self._drawn[1]

    def _current(self) -> Operation:
        """The operation, with the picture drawn again: the user may have written to an array."""
        with self._lock, self.hold_sync():
            self._publish(redraw=True)
            return self.operation

    def _traffic(self, rung: str, step: int, block: int, warp: int) -> list[TrafficData]:
        return traffic_data(gpu_threads(self.operation, rung, step), block, warp)

    def _line(self, number: int, pane: str | None) -> LineData:
        """With one pane, for the program's tab, or with them all."""
        return self._listing(self.operation).line(number, True, [pane] if pane else PANES)

    def _backward(self, name: str) -> BackwardData:
        return self._listing(self.operation).backward(name)

    def _fusion(self, _which: str) -> dict[str, FusionData | None]:
        return {"fusion": self._listing(self.operation).fusion()}

    def _cuda(self, _which: str) -> dict[str, str]:
        return {"source": backend("cuda").source(self.operation.job)}

    def _follow_traits(self, _change: object) -> None:
        with self._lock:
            traits = self.trait_values(field=True)
            if new := {name: x for name, x in traits.items() if x != self._fields[name]}:
                self._apply(lab_changes.changed, **deepcopy(new))

    def _apply(self, transition: Callable[..., State], *args: object, **fields: object) -> None:
        """The only place where the state changes."""
        with self._lock, self.hold_sync():
            old = self._state
            self._state = new = transition(old, *args, **fields)
            if new.work != old.work:
                self.timing = {}
            self._publish(redraw=replace(new, cursor=old.cursor, cell=old.cell) != old)

    def _publish(self, redraw: bool) -> None:
        """Observers hear of it only once every trait has its new value."""
        said = replace(unpacked(self._state), spec=self._state.spec)
        self._fields = {name: getattr(said, name) for name in self.trait_names(field=True)}
        with self.hold_trait_notifications():
            for name, value in deepcopy(self._fields).items():
                self.set_trait(name, value)
            if redraw:
                self._draw(self._state)

    def _draw(self, state: State) -> None:
        try:
            operation = operation_of(state)
            self.view = self._view(operation, state)
        except Exception as error:  # a notebook would show it nowhere
            code = lab_code.is_code(state.spec)
            self._mistake = mistake = TensorlabError(lab_code.WAITING) if code else error
            unsized = error.unsized if isinstance(error, TensorlabError) else ()
            sizes = {x: str(size) for x, size in sizes_in_use(state).items()}
            self.status = self.status | {
                **editor_data(state, mistake, self._colours()),
                "problem": problem_data(mistake),
                "code": code,
                "sizes": sizes | dict.fromkeys(unsized, ""),
            }
            return
        self._drawn, self._mistake = (state, operation), None
        drafts = {id(x.edits): len(x.edits) for x in operation.operands if isinstance(x, Draft)}
        self.status = {
            **editor_data(state, operation, self._colours()),
            "shapes": _shapes(operation),
            "inputs": [buffer.name for buffer in operation.program.inputs],
            "edited": sum(drafts.values()),
            "reordered": is_reordered(state, operation),
            "route": repr((state.backend, state.fuse, state.layouts)),  # the kernels depend on it
            "problem": None,
        }

    def _view(self, operation: Operation, state: State) -> ViewData | ListingData:
        """The browser asks for what a program's tabs hold, so that no keystroke waits for it."""
        if has_lines(operation, fewest=2):
            return self._listing(operation).data()
        drawn, panes = scenes(operation, state.starts), [state.pane] if state.pane else []
        return workbench(operation, drawn, _choices(state), panes, every=False)

    def _listing(self, operation: Operation) -> ListingModel:
        """The tabs use the values that the picture has worked out."""
        if self._model is None or self._model.operation is not operation:
            self._model = ListingModel(operation)
        return self._model

    def _colours(self) -> Colours:
        return self.view["colours"] if self.view else {}

    def _saved_listing(self) -> SavedListing | None:
        """A program's, as far as it is made. It lasts while only the cursor moves."""
        if self._drawn is None or not has_lines(self.operation, fewest=2):
            return None
        model = self._listing(self.operation)  # any other change makes a new one
        if self._saving is None or self._saving.model is not model:
            self._saving = SavedListing(model, _choices(self._drawn[0]))
        return self._saving

    def _prepare(self) -> bool:
        with self._lock:
            listing = self._saved_listing()
            return listing is not None and listing.grow()

    def _saved(self) -> Html:
        with self._lock:
            state, drawn, mistake = self._state, self._drawn, self._mistake
            listing = self._saved_listing()
            while self._prepare():
                pass
        parts = []
        if mistake:
            last = "\n\nThe picture is of the last spec that worked." if drawn else ""
            parts.append(tag("pre", f"{mistake}{last}", style=WRAPPED))
        if drawn:
            shown, operation = drawn
            shown = replace(shown, cursor=state.cursor, cell=state.cell)
            parts.append(fragment(operation, _choices(shown), listing))
        if state.work != self._opening.work:
            parts.append(tag("p", "To go on from here:"))
            parts.append(tag("pre", call_for(state), style=WRAPPED))
        return joined(parts)


def _choices(state: State) -> Choices:
    cursor, starts = dict(state.cursor), dict(state.starts)
    return Choices(state.pane, state.gradient, state.rung, cursor, starts, tuple(state.cell))


def _shapes(operation: Operation) -> str:
    shapes = {x.name: x.shape for x in operation.program.inputs}
    return named_text(shapes) if operation.typed else shapes_text([*shapes.values()])


def _whole(text: int | str) -> int:
    if not str(text).isdecimal():
        raise TensorlabError(f"Write a whole number, 0 or more, not {text!r}.")
    return parse_shape(str(text))[0]
