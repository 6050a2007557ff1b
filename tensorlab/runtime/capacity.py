"""Refuse work that this computer could not finish.

An operating system often grants a huge array, and ends the process once it is filled in. So the
sizes are added up beforehand.
"""

import contextlib
import sys
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

from tensorlab.ir.cost import bytes_of, held_at_peak
from tensorlab.ir.expression import Buffer
from tensorlab.ir.program import Program
from tensorlab.runtime import memory

ALWAYS_FITS = 32 << 20  # bytes; up to here the system is not even asked
MAX_TERMS = 10**18  # a year at 30 billion a second, and near the end of a kernel's integers
MAX_FACTORS = 256  # in one nest; compilers slow down and then fail on longer expressions


def shortage(
    program: Program, copied: Collection[Buffer] = (), kernels: Sequence[Sequence[Buffer]] = ()
) -> str | None:
    """Why the program cannot run, if it cannot. Only the inputs in `copied` take new memory.

    `kernels` has the buffers that each uses, if some stages share one.
    """
    if bytes_of(*program.buffers) > ALWAYS_FITS:
        held = [*copied, *held_at_peak(program, kernels)]
        if lack := lack_of_memory(bytes_of(*held)):
            return f"{lack} {_about_largest(program, max(held, key=bytes_of))}"
    advice = "With optimize=True, most products are taken two operands at a time."
    if (factors := max(len(nest.reads) for nest in program.stages)) > MAX_FACTORS:
        return f"One step has at most {MAX_FACTORS} operands, not {factors:,}. {advice}"
    if (terms := program.terms) > MAX_TERMS:
        return f"This has {Decimal(terms):.1e} terms, which would take years. {advice}"
    return None


def lack_of_memory(needed: int) -> str | None:
    """A sentence, if this many more bytes cannot be had."""
    if needed <= ALWAYS_FITS:
        return None
    if needed > min(_rooms())[0]:
        memory.forget()
    room, limit = min(_rooms())
    if needed <= room:
        return None
    return f"This needs {_amount(needed)} of memory, and {limit} leaves {_amount(max(room, 0))}."


def _rooms() -> Iterator[tuple[int, str]]:
    """What each limit leaves this process. Other processes are not counted, as they come and go."""
    yield sys.maxsize, f"a {sys.maxsize.bit_length() + 1}-bit Python"
    if not find_spec("psutil"):  # as in a browser
        return
    import psutil

    process, swap = psutil.Process(), 0
    with contextlib.suppress(OSError, RuntimeError):  # Windows, with its performance counters off
        swap = psutil.swap_memory().total
    used = process.memory_info()
    own = used.rss - getattr(used, "shared", 0)  # pages of files can be dropped
    yield psutil.virtual_memory().total + swap - own, "the computer"
    for limit in container_limits():
        yield limit + swap - own, "the container's limit"
    if psutil.LINUX:
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, own):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken, "the process's limit (ulimit)"


def container_limits(root: Path = Path("/")) -> Iterator[int]:
    """The memory limits of this process's control group and those above it, on Linux."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers):
                path = Path(group.lstrip("/"))
                for folder in (path, *path.parents):
                    with contextlib.suppress(OSError, ValueError):  # none there, or "max"
                        yield int(
                            (root / "sys/fs/cgroup" / controllers / folder / name).read_text()
                        )


def _about_largest(program: Program, largest: Buffer) -> str:
    if largest == program.result:
        role, advice = "the result", " Is a label kept that should be summed?"
    elif largest in program.inputs:
        role, advice = "an operand", ""
    elif any(nest.source for nest in program.stages):
        role, advice = "an intermediate", ""
    else:
        role, advice = "an intermediate", " optimize=False needs none, but takes more terms."
    form = (
        f"of shape {largest.shape}" if len(largest.shape) < 16 else f"of {len(largest.shape)} axes"
    )
    return f"The largest array is {role}, {largest.name}, {form} in {largest.dtype}.{advice}"


def _amount(size: int) -> str:
    if size < 1 << 30:
        return f"{size >> 20:,} MiB"
    return f"{Decimal(size) / (1 << 30):{',.1f' if size < 1 << 60 else '.1e'}} GiB"
