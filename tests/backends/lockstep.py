"""Two ways to examine CUDA kernels without a GPU, both much quicker than the simulator."""

from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from tensorlab.codegen.cuda.kernels import interpreted, kernels
from tensorlab.codegen.cuda.trace import trace
from tensorlab.runtime.host import KernelCall, on_host


def run_in_lockstep(explanation, rung):
    """Run the kernels with each thread as a generator that yields at every barrier."""
    job = replace(explanation.operation.job, rung=rung)
    steps = [KernelCall(_launcher(kernel), kernel.buffers) for kernel in kernels(job)]
    with np.errstate(all="ignore"):
        return on_host(job, steps)(*explanation.operation.arrays())


def _launcher(kernel):
    source = kernel.source.replace("cuda.syncthreads()", "yield") + "    yield\n"
    shared, declared = {}, defaultdict(int)

    def junk(size, dtype, alignment=0):
        return np.full(size, 77).astype(dtype)

    def shared_array(size, dtype, alignment=0):
        declared[cuda.threadIdx.x] += 1
        return shared.setdefault(declared[cuda.threadIdx.x], junk(size, dtype))

    def copy4(target, to, array, start):
        assert to % 4 == start % 4 == 0 <= min(to, start)
        target[to : to + 4] = array[[start, start + 1, start + 2, start + 3]]

    cuda = SimpleNamespace(jit=lambda f: f, blockIdx=SimpleNamespace(), threadIdx=SimpleNamespace())
    cuda.shared, cuda.local = SimpleNamespace(array=shared_array), SimpleNamespace(array=junk)
    function = interpreted(replace(kernel, source=source), cuda, copy4)

    def launch(*buffers):
        for cuda.blockIdx.x in range(kernel.plan.blocks):
            shared.clear()
            declared.clear()
            threads = [function(*buffers) for _ in range(kernel.plan.threads)]
            running = True
            while running:
                for cuda.threadIdx.x, thread in enumerate(threads):
                    running = next(thread, "done") != "done"

    return launch


def faults(kernel, blocks=None):
    """Every way in which the kernel's accesses are unsafe, as a set of short descriptions."""
    found, writers = set(), defaultdict(set)
    for block in blocks or range(kernel.plan.blocks):
        users, written, barriers = defaultdict(set), {}, defaultdict(int)
        touches = trace(kernel, block, range(kernel.plan.threads))
        for touch in sorted(touches, key=lambda touch: (touch.barriers, not touch.write)):
            memory, barriers[touch.thread] = touch.memory, touch.barriers
            if touch.address < 0:
                found.add("negative index")
            if touch.address + touch.width > memory.size:
                found.add("past the end")
            if touch.address % touch.width:
                found.add("misaligned vector")
            for cell in range(touch.address, touch.address + touch.width):
                if not memory.line:
                    if touch.write:
                        writers[memory, cell].add((block, touch.thread))
                    continue
                users[memory, cell, touch.barriers].add((touch.thread, touch.write))
                if touch.write:
                    written[memory, cell] = True
                elif (memory, cell) not in written:
                    found.add("shared memory read before it is written")
        for group in users.values():
            if len({thread for thread, _ in group}) > 1 and any(write for _, write in group):
                found.add("unsynchronised shared memory")
    if any(len(threads) > 1 for threads in writers.values()):
        found.add("two writers of one cell")
    return found
