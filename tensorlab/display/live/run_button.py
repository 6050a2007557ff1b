"""The lab's Run button."""

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.live.answering import problem_data
from tensorlab.display.model.numbers import amount, byte_size, duration
from tensorlab.display.model.panes import bars
from tensorlab.display.model.schema import TimingData
from tensorlab.explain.timing import checked, measure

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
    times = {timing.backend: timing.best} | ({"NumPy": timing.numpy} if timing.numpy else {})
    beside = f"NumPy took {duration(timing.numpy)}" if timing.numpy else "np.einsum cannot say this"
    text = (
        f"Ran on {timing.backend} in {duration(timing.best)}; {beside}. "
        f"The first call, with any compile, took {duration(timing.first)}."
    )
    if verdict is None:
        return {"text": f"{text} The result is too costly to check.", "bars": bars(times, duration)}
    right, source = verdict
    text += f" The result {'matches' if right else 'does not match'} {source}."
    return {"text": text, "bars": bars(times, duration), "failed": not right}


def _check_size(operation: Operation) -> None:
    costs = operation.cost
    if costs.bytes > MOST_BYTES or costs.flops > MOST_FLOPS:
        raise TensorlabError(
            f"{amount(costs.flops)} FLOPs on {byte_size(costs.bytes)} are too much for this "
            "button. Choose smaller sizes, or call lab.explanation.run() in a cell."
        )
