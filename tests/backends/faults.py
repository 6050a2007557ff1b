"""Check a CUDA kernel's accesses to memory, from its trace."""

from collections import defaultdict

from tensorlab.codegen.cuda.trace import trace


def faults(kernel, blocks=None):
    """Every way in which the kernel's accesses are unsafe, as a set of short descriptions."""
    found, writers = set(), defaultdict(set)
    for block in blocks or range(kernel.plan.blocks):
        users, written = defaultdict(set), {}
        touches = trace(kernel, block, range(kernel.plan.threads))
        last = max((touch.barriers for touch in touches), default=0)
        for touch in sorted(touches, key=lambda touch: (touch.barriers, not touch.write)):
            memory = touch.memory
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
                for passed in range(touch.barriers, min(touch.barriers + touch.flying, last) + 1):
                    users[memory, cell, passed].add((touch.thread, touch.write))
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
