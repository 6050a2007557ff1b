"""The points of a cell, against a walk through every point."""

from itertools import product

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.ir.regions import cell_at, points_of


@pytest.mark.parametrize(
    "spec", ["2*o=+3*k;k=>o", "o=+k,2*p=+l;k,l=>p,o", "i,k->2*i+3*k", "i->ii", "a|b=>2|ba"]
)
def test_they_are_those_that_land_on_the_cell(spec):
    forward = tl.explain(spec)
    for nest in (*forward.operation.program.stages, *forward.grad().operation.job.program.stages):
        values = product(*map(range, nest.sizes.values()))
        every = (dict(zip(nest.sizes, point, strict=True)) for point in values)
        inside = [p for p in every if all(0 <= axis.at(p) < size for axis, size in nest.guards)]
        for cell in np.ndindex(nest.result.buffer.shape):
            wanted = [point for point in inside if cell_at(nest.result, point) == cell]
            assert list(points_of(nest, cell)) == wanted


def test_padding_is_skipped_without_being_visited():
    nest = tl.explain("o=+k;k=>o", (10**12,), (2 * 10**11 + 1,)).operation.nest
    assert next(points_of(nest, [0])) == {"o": 0, "k": 10**11}
