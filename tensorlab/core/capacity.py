"""Refuse work that cannot fit in this computer's memory.

An operating system often grants a huge array, and ends the process once it is filled in. So the
sizes are added up beforehand.
"""

from collections.abc import Collection

from tensorlab.core.expr import Buffer
from tensorlab.core.nest import Program

ALWAYS_FITS = 1 << 30  # bytes; up to here the system is not even asked


def installed_memory() -> int:
    """In bytes, swap included."""
    import psutil

    return int(psutil.virtual_memory().total + psutil.swap_memory().total)


def shortage(program: Program, copied: Collection[Buffer] = ()) -> str | None:
    """Why the program cannot fit, if it cannot. Only the inputs in `copied` take new memory."""
    if sum(map(_bytes, program.buffers)) <= ALWAYS_FITS:
        return None
    held = [*copied, *_held_at_peak(program)]
    needed, installed = sum(map(_bytes, held)), installed_memory()
    if needed <= installed:
        return None
    largest = max(held, key=_bytes)
    if largest == program.result:
        role, advice = "the result", " Is a label kept that should be summed?"
    elif largest in program.inputs:
        role, advice = "an operand", ""
    else:
        role, advice = "an intermediate", " optimize=False needs none, but takes more terms."
    return (
        f"This needs {-(-needed >> 30):,} GiB of memory, and the computer has "
        f"{installed >> 30:,} GiB. The largest array is {role}, {largest.name}, of shape "
        f"{largest.shape} in {largest.dtype}.{advice}"
    )


def _held_at_peak(program: Program) -> list[Buffer]:
    """An array is held from the nest that writes it to the last one that reads it."""
    uses = [(buffer, step) for step, nest in enumerate(program.nests) for buffer in nest.buffers]
    first, last = dict(reversed(uses)), dict(uses)
    made = [buffer for buffer in last if buffer not in program.inputs]
    steps = range(len(program.nests))
    held = ([buffer for buffer in made if first[buffer] <= step <= last[buffer]] for step in steps)
    return max(held, key=lambda buffers: sum(map(_bytes, buffers)))


def _bytes(buffer: Buffer) -> int:
    return buffer.size * buffer.dtype.itemsize
