"""The lab's Run button."""

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.live.answering import problem_data
from tensorlab.display.model.numbers import amount, byte_size, duration
from tensorlab.display.model.panes import bars
from tensorlab.display.model.schema import TimingData
from tensorlab.explain.timing import checked, measure, too_large

# A mistyped size must not take the kernel's memory, or hours that nothing can interrupt.
MOST_BYTES = 2 << 30
MOST_FLOPS = 50_000_000_000


def timing_data(operation: Operation) -> TimingData:
    try:
        _check_size(operation)
        timing = measure(operation, operation.options.backend)
        verdict = checked(operation, np.asarray(timing.result))
    except Exception as error:  # this runs on a thread of its own
        return {"text": problem_data(error)["message"], "failed": True}
    others = {timing.other_name: timing.otherwise, "NumPy": timing.numpy}
    times = {timing.name: timing.best} | {name: x for name, x in others.items() if x}
    took = (f"{name} took {duration(x)}" for name, x in others.items() if x)
    beside = "; ".join(took) or "np.einsum cannot say this"
    where = timing.name + "," * (timing.fused is not None)
    text = (
        f"Ran on {where} in {duration(timing.best)}; {beside}. "
        f"The first call, with any compile, took {duration(timing.first)}."
    )
    if verdict is None:
        return {"text": f"{text} The result is too costly to check.", "bars": bars(times, duration)}
    right, source = verdict
    text += f" The result {'matches' if right else 'does not match'} {source}."
    return {"text": text, "bars": bars(times, duration), "failed": not right}


def _check_size(operation: Operation) -> None:
    costs, backend = operation.cost, operation.options.backend.replace("auto", "cpu")
    if costs.flops > MOST_FLOPS or too_large(operation, backend, MOST_BYTES):
        raise TensorlabError(
            f"{amount(costs.flops)} FLOPs on {byte_size(costs.bytes)} are too much for this "
            "button. Choose smaller sizes, or call lab.explanation.run() in a notebook."
        )
