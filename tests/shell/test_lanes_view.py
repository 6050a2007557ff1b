"""`threads mma`."""

import re

from tensorlab.display.terminal.screen import Pen, spaced
from tensorlab.display.terminal.warps import threads_view


def test_it_shows_the_lane_of_a_cell_and_the_banks(user):
    enter = user()
    enter("ij,jk->ik 512x512 512x512 dtype=bfloat16")
    shown = enter("threads mma 37,21")
    assert re.search(r"37 20 21\[22\]23 20 21\[22\]23 .* 37 20 21\[22\]23\n", shown)
    assert "Lane 22 holds A[37,4] A[37,5] A[45,4]" in shown
    assert re.search(r"A plain( +0){8} +8 turns\nA swizzled +0  4  8 12 16 20 24 28 +1 turn", shown)
    assert "mma_bfloat16(totals" in enter("cuda mma")
    short = spaced(threads_view(Pen(80, height=20), enter.session.operation, "mma", (37, 21)))
    assert len(short) <= 20
    assert "22" in "".join(line.plain for line in short if line.plain.startswith("37"))
