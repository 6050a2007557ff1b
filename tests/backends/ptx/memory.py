"""A kernel's memory, which refuses an access that is misaligned, out of bounds or in a race."""

import numpy as np

from tests.backends.ptx.arithmetic import Fault

NOBODY, SEVERAL, IN_FLIGHT = -1, -2, -3  # beside the numbers of threads
UNSET = 255  # in every byte, this makes a NaN or -1


class Region:
    """One array. Each `sharing` threads have a copy of their own, which is a row of `cells`."""

    def __init__(self, space, start, cells, sharing):
        self.space, self.start, self.sharing = space, start, sharing
        self.size, self.cells = cells.shape[1], cells.reshape(-1)
        if space == "shared":  # who has touched each byte since the last barrier
            self.writer, self.reader = np.full((2, cells.size), NOBODY, np.int32)

    def touch(self, places, threads, writing):
        threads, writer = threads[:, None], self.writer[places]
        reader = self.reader[places]
        if (writer == IN_FLIGHT).any():
            raise Fault("shared memory is used while cp.async fills it")
        alone = (writer == NOBODY) | (writer == threads)
        first = (reader == NOBODY) | (reader == threads)
        marks = self.writer if writing else self.reader
        marks[places] = threads
        only = first & (marks[places] == threads)
        if not alone.all() or (writing and not only.all()):
            raise Fault("threads race for shared memory")
        marks[places[~only]] = SEVERAL

    def pass_barrier(self, blocks):
        writer, reader = (x.reshape(-1, self.size) for x in (self.writer, self.reader))
        writer[blocks] = np.where(writer[blocks] == IN_FLIGHT, IN_FLIGHT, NOBODY)
        reader[blocks] = NOBODY


class Memory:
    def __init__(self, buffers, variables, blocks, threads):
        """Variables lie far apart, and are no better aligned than they ask to be."""
        everyone = blocks * threads
        self.regions = [Region("global", x.ctypes.data, x[None], everyone) for x in buffers]
        self.addresses = {}
        for number, (space, alignment, name, size, values) in enumerate(variables, 1):
            sharing = {"local": 1, "shared": threads}.get(space, everyone)
            cells = np.full((everyone // sharing, size), UNSET, np.uint8)
            if sharing == everyone and space != "shared":
                cells[:] = np.pad(values, (0, size - len(values)))
            self.addresses[name] = number * 2**20 + alignment
            self.regions.append(Region(space, self.addresses[name], cells, sharing))

    def find(self, space, addresses, size, threads):
        """Each region that is hit, which of the threads hit it, and the places of their bytes."""
        if (addresses % size).any():
            raise Fault(f"a misaligned access of {size} bytes")
        left = np.ones(len(threads), bool)
        for region in self.regions:
            if space in (None, region.space) and left.any():
                offsets = addresses - region.start
                if (hit := left & (offsets >= 0) & (offsets <= region.size - size)).any():
                    firsts = threads[hit] // region.sharing * region.size + offsets[hit]
                    yield region, hit, firsts[:, None] + np.arange(size)
                    left = left & ~hit
        if left.any():
            raise Fault(f"an access out of bounds, by thread {threads[left][0]}")

    def load(self, space, addresses, size, threads):
        loaded = np.empty((len(threads), size), np.uint8)
        for region, hit, places in self.find(space, addresses, size, threads):
            if region.space == "shared":
                region.touch(places, threads[hit], writing=False)
            loaded[hit] = region.cells[places]
        return loaded

    def store(self, space, addresses, data, threads):
        for region, hit, places in self.find(space, addresses, data.shape[1], threads):
            if region.space == "shared":
                region.touch(places, threads[hit], writing=True)
            region.cells[places] = data[hit]

    def mark(self, addresses, size, threads, in_flight):
        """What cp.async has stored may not be used until its thread has waited for it."""
        for region, hit, places in self.find("shared", addresses, size, threads):
            region.writer[places] = IN_FLIGHT if in_flight else threads[hit, None]

    def pass_barrier(self, blocks):
        for region in self.regions:
            if region.space == "shared":
                region.pass_barrier(blocks)
