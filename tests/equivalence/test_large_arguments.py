"""A comparison asks which shapes a side takes, and large work must not run for the answer."""

import numpy as np
import pytest

from tensorlab.call.options import Options
from tensorlab.equivalence.sides import Text

LOOK_UP = "x[t,d] = E[ids[t],d]\ny[t,w] = x[t,d] * E[w,d]"
TABLE, IDS = np.ones((30, 8)), np.arange(20)


def side(text: str) -> Text:
    return Text("f", text, Options(), (0, 1))


@pytest.mark.parametrize(
    ("ids", "accepted"),
    [(IDS, True), (-IDS, True), (IDS + 11, False), (IDS.reshape(4, 5), False)],
)
def test_shapes_and_given_positions_settle_it_without_a_run(ids, accepted, monkeypatch):
    monkeypatch.setattr(Text, "run", lambda *_: pytest.fail("It ran."))
    assert side(LOOK_UP).accepts((TABLE, ids)) is accepted


def test_a_position_that_is_computed_is_tried():
    doubled = side("at[t] = 2 * ids[t]\n" + LOOK_UP.replace("ids", "at"))
    assert doubled.accepts((IDS % 15, TABLE))
    assert not doubled.accepts((IDS, TABLE))
