"""Where kernels report a position that is out of range: host memory that a GPU can write.

A kernel writes there only when something is wrong. So a look-up costs no copy, and can be part of
a CUDA graph, whose errors the next call raises.
"""

import atexit
import contextlib
import mmap
import threading

import numpy as np

from tensorlab.ir.positions import OutOfRange, out_of_range
from tensorlab.runtime.cuda import driver

SLOTS = 256
SLOT_BYTES = 16  # a position, and the size of its axis with its bits flipped
ANY_TABLE = "A table", True  # for all those that find the slots taken
EARLIER = "If a CUDA graph was replayed before this call, the position may be that graph's."


class Reports:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, SLOTS * SLOT_BYTES)
        self._slots = np.frombuffer(self._memory, np.int64).reshape(SLOTS, 2)
        self._tables = {ANY_TABLE: 0}
        self._clean = b""  # what the slots that are in use hold while all is well
        self._address: int | None = None
        self._lock = threading.Lock()

    def address_for(self, table: str, signed: bool) -> int:
        with self._lock:
            if self._address is None:
                self._address = driver.share(self._slots)
                atexit.register(self._at_exit)
            if len(self._tables) < SLOTS:
                self._tables.setdefault((table, signed), len(self._tables))
            self._clean = bytes(SLOT_BYTES * len(self._tables))
            return self._address + SLOT_BYTES * self._tables.get((table, signed), 0)

    def raise_any(self, stream: int) -> None:
        """For what the kernels have reported so far. While a graph is captured, it has to wait."""
        clean = self._clean
        if clean and self._memory[: len(clean)] != clean and not driver.is_capturing(stream):
            driver.wait_for_all()  # until the report is whole
            self._raise()

    def _raise(self) -> None:
        with self._lock:
            slots = zip(self._tables, self._slots.tolist(), strict=False)
            found = [
                str(out_of_range(value if signed else value % 2**64, ~size, table))
                for (table, signed), (value, size) in slots
                if size
            ]
            self._slots[:] = 0
        if found:
            raise OutOfRange(" ".join([*found, EARLIER]))

    def _at_exit(self) -> None:
        with contextlib.suppress(RuntimeError):  # another library may have closed the GPU
            driver.wait_for_all()
        self._raise()


REPORTS = Reports()
