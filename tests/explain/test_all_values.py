"""The one pass that computes a picture's tensors, whichever way their axes lie."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.explain.all_values import AllValues


@pytest.mark.parametrize(
    "spec",
    ["ijk->kij", "ijk->ki", "ijk->j", "ijk->", "iji->ji", "ijk,kj->ki", "iuk,jk->uji", "ij->ji"],
)
@pytest.mark.parametrize("scale", [1, 60])
def test_it_agrees_with_numpy(spec, scale):
    rng, sizes = np.random.default_rng(0), {"i": 2 * scale, "j": 3 * scale, "k": 50, "u": 1}
    arrays = [rng.random([sizes[x] for x in own]) for own in spec.split("->")[0].split(",")]
    operation = tl.explain(spec, *arrays).operation
    found = AllValues(operation).arrays[operation.program.result]
    np.testing.assert_allclose(found, np.einsum(spec, *arrays), 1e-9, strict=True)


def test_terms_are_added_in_the_order_of_the_loops():
    rows = np.array([[1e17, *[1.0] * 30, -1e17, 1.0]] * 2)
    operation = tl.explain("ij->i", rows).operation
    assert AllValues(operation).arrays[operation.program.result].tolist() == [1, 1]
