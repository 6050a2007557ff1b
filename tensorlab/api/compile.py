"""`tl.compile`."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any, overload

import numpy as np

from tensorlab.api.einsum import einsum
from tensorlab.call.bind_call import bind_call, by_name, is_mapping
from tensorlab.call.options import Options
from tensorlab.call.signature import Signature, plan_einsum, warn
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError
from tensorlab.notation.spec import Rows, checked_shape
from tensorlab.runtime.runner import automatic
from tensorlab.tensor.creation import TensorLike
from tensorlab.tensor.tensor import Tensor, tensors_in

Function = Callable[..., Any]
PICKLE_VERSION = 2
_layout = attrgetter("__class__", "shape", "strides", "dtype", "flags.aligned")


@overload
def compile(spec: str, *operands: TensorLike, **options: Any) -> "Compiled": ...
@overload
def compile(spec: Function, *operands: TensorLike, **options: Any) -> Function: ...
@overload
def compile(**options: Any) -> Callable[[Function], Function]: ...
def compile(spec: str | Function | None = None, *operands: TensorLike, **options: Any) -> Any:
    """Prepare a spec for repeated calls, or join the steps of a function into one program.

    Given a spec, this plans and compiles at once, and returns a `tl.Compiled`. The operands are
    examples, for which shapes will do, and the options are those of `tl.einsum`.

    >>> double = tl.compile("y[i] = 2 * x[i]", (3,))
    >>> double(np.arange(3.0))
    array([0., 2., 4.])

    Given a function of Tensors, or used as a decorator, it returns a function whose operators run
    as one fused program. The options are then `backend`, `optimize` and `fuse`, as in
    `@tl.compile(fuse=False)`. With examples, it calls the function once on copies of them, so that
    the next call is ready.

    - NumPy arrays among the arguments become Tensors. If no argument was a Tensor, the results are
      arrays, unless they require a gradient.
    - In the graph, each result is one step, and so is a tensor that two results need.
    - Some things need values: `if t > 0`, `t.item()`, `+=`, `tl.grad`, an operator such as `inv`,
      float16, and a change of dtype on a gradient's way. The steps so far then run, and a new
      program starts.
    - The backward pass computes the steps again from their inputs, so do not change those in place
      before it.
    - To change an argument within the function, go through that argument, and not through another
      array on its memory.
    """
    try:
        if spec is None and not operands:
            return functools.partial(compile, **options)
        if callable(spec):
            return _compiled_function(spec, operands, Options.of(options))
        given = by_name(spec, operands[0]) if is_mapping(operands) else operands  # type: ignore[arg-type]
        return Compiled(spec, given, options)  # type: ignore[arg-type]
    except TensorlabError as error:
        raise error.at_the_call() from None


def _compiled_function(function: Function, examples: Sequence[Any], options: Options) -> Function:
    """Its Python runs at every call, so nothing that it reads can be stale. Its operators wait."""
    from tensorlab.tensor.deferred import deferring

    if unfit := options.changed().keys() - options.for_derived().changed().keys():
        raise TensorlabError(f"That {min(unfit)}= is an option for a spec, and not for a function.")
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "compiled"

    @functools.wraps(function, updated=())
    def compiled(*args: Any, **keywords: Any) -> Any:
        only_arrays = not tensors_in([args, keywords])
        args, keywords = tuple(map(_entering, args)), {k: _entering(x) for k, x in keywords.items()}
        tensors = tensors_in([args, keywords])
        with deferring(name, options, tensors):
            result = function(*args, **keywords)
        return _as_arrays(result) if tensors and only_arrays else result

    if examples:
        compiled(*map(_example, examples))
    return compiled


def _entering(x: object) -> object:
    return Tensor(x) if type(x) is np.ndarray and x.dtype.kind in "biufc" else x


def _as_arrays(result: Any) -> Any:
    """Apart from a Tensor that would lose its gradient, or its device."""
    if isinstance(result, Tensor) and not result.requires_grad and result.device == "cpu":
        return result.numpy() if result.shape else result.numpy()[()]
    if type(result) is dict:
        return {key: _as_arrays(x) for key, x in result.items()}
    if type(result) in (list, tuple) or hasattr(result, "_make"):
        return getattr(result, "_make", type(result))(map(_as_arrays, result))
    return result


def _example(given: object) -> object:
    """A copy, which the function may change. A shape or a placeholder becomes ones."""
    if isinstance(given, tuple) and all(isinstance(size, int | np.integer) for size in given):
        return np.ones(checked_shape(given))
    if isinstance(given, Tensor) and given.array is None:
        return Tensor(np.ones(checked_shape(given.shape), given.dtype))
    if not isinstance(given, Tensor):
        return given.copy("K") if isinstance(given, np.ndarray) else given
    made = given.detach().copy()
    made.requires_grad = given.requires_grad
    return made


class Compiled:
    """What `tl.compile` gives for a spec: a function from the operands to the result.

    Operands of other shapes, strides or dtypes than the examples still get the right answer, at the
    speed of `tl.einsum`.

    It can be pickled. The pickle holds no machine code and no values, so loading it compiles again.
    It names only `tensorlab.Compiled`, with a dictionary of plain Python data:

    - `version` is 2. A later version is refused, with an error that says to upgrade.
    - `spec` and `options` are as they were given. A dtype is text, such as "<f4".
    - `operands` has each one's shape, its dtype as text, and its number of axes in each row or
      None.
    """

    __module__ = "tensorlab"  # a pickle holds only this public name, and plain data

    def __init__(
        self,
        spec: str,
        operands: Sequence[object],
        options: dict[str, Any],
        rows: Sequence[Rows] = (),
    ) -> None:
        operation = bind_call(spec, operands, Options.of(options), rows=rows)
        self._spec, self._options, stored = spec, options, operation.stored
        shapes = zip(stored, operation.shapes, strict=False)
        self._signatures = [Signature(x.shape, x.dtype, shape.row_ranks) for x, shape in shapes]
        plan = plan_einsum(spec, operation.options, self._signatures)
        warn(plan.warnings)
        if plan.options.backend == "auto":
            plan = plan.on(automatic(plan.job(stored), repeated=True))
        self._run, self._scalar = plan.runner(*stored).run, not plan.program.result.shape
        # Only NumPy's arrays take the short way, and they have no rows.
        pairs = zip(stored, self._signatures, strict=True)
        self._layouts = [
            None if x.on_gpu or x.lazy or signature.rows else (np.ndarray, *x[:4])
            for x, signature in pairs
        ]

    def __call__(self, *operands: TensorLike) -> Any:
        try:
            as_planned = list(map(_layout, operands)) == self._layouts
        except AttributeError:
            as_planned = False
        if not as_planned:
            return einsum(self._spec, *operands, **self._options)
        return self._run(*operands)[()] if self._scalar else self._run(*operands)

    def __getstate__(self) -> dict[str, object]:
        """No machine code. It compiles again, for the same shapes, dtypes and rows."""
        options = dict(self._options)
        if options.get("dtype") is not None:
            options["dtype"] = np.dtype(options["dtype"])
        operands = [(x.shape, x.dtype, x.rows) for x in self._signatures]
        call = {"spec": self._spec, "options": options, "operands": operands}
        return {"version": PICKLE_VERSION} | {key: _plain(part) for key, part in call.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise TensorlabError(
                f"This pickle of tl.compile has format {state['version']}, and this tensorlab "
                f"reads formats up to {PICKLE_VERSION}. Upgrade tensorlab to load it."
            )
        shapes, dtypes, rows = ([x[n] for x in state["operands"]] for n in range(3))
        operands = list(map(Example, shapes, map(np.dtype, dtypes)))
        Compiled.__init__(self, state["spec"], operands, state["options"], rows)


def _plain(value: object) -> object:
    """In Python's own types, so that a pickle depends on no library's classes."""
    match value:
        case np.dtype():
            return value.str
        case np.generic() | np.ndarray():
            return value.tolist()
        case Mapping():
            return {_plain(key): _plain(item) for key, item in value.items()}
        case Collection() if not isinstance(value, str):
            return tuple(map(_plain, value))
    return value
