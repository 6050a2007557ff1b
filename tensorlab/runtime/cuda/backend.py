"""The cuda backend. Host arrays are copied to the GPU and back; GPU arrays stay where they are."""

import functools
from collections.abc import Callable
from typing import Any

from tensorlab.codegen.cuda.kernels import all_source, kernels
from tensorlab.codegen.job import Job, Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Buffer
from tensorlab.ir.program import Program
from tensorlab.runtime.arrays import GpuArray
from tensorlab.runtime.cuda.compiler import too_old
from tensorlab.runtime.cuda.habits import habits_of
from tensorlab.runtime.cuda.preparing import converting, prepared
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.threads import import_aside
from tensorlab.runtime.toolchain import lacking


@functools.cache
def status() -> tuple[bool, str]:
    if lack := lacking("numba-cuda"):
        return False, f'{lack}. In a clone, run pip install ".[cuda]", or ".[cuda12]" for CUDA 12'
    if lack := lacking("numba"):
        return False, lack
    cuda = import_aside("numba.cuda")
    if not cuda.is_available():
        return False, "no NVIDIA GPU with a working driver was found"
    device = cuda.get_current_device()
    major, minor = device.compute_capability
    reason = too_old((major, minor))
    return not reason, reason or f"{device.name}, sm_{major}{minor}"


def source(job: Job) -> str:
    return all_source(kernels(prepared(habits_of(job).advised(job))))


def build(job: Job) -> Callable[..., Any]:
    job.require_compilable("cuda")
    usable, reason = status()
    if not usable:
        message = f"The cuda backend cannot run: {reason}. backend='cudasim' needs no GPU."
        raise TensorlabError(message)
    from tensorlab.runtime.cuda.launcher import Launcher

    habits = habits_of(job)
    launcher = Launcher(prepared(habits.advised(job)))
    habits.note(job)
    return launcher


def copy_into(target: GpuArray, array: Any) -> None:
    if target.read_only:
        raise TensorlabError("This GPU array is read-only, as its library says. Write to a copy.")
    cached(_copier, array.stored, target.stored)(array, into=target)


def _copier(array: Stored, target: Stored) -> Callable[..., Any]:
    from tensorlab.runtime.cuda.launcher import Launcher

    buffer = Buffer("result", array.shape, array.dtype)
    nest = converting(buffer, Buffer("out", target.shape, target.dtype))
    return Launcher(Job(Program((buffer,), (nest,)), (array,), into=target))
