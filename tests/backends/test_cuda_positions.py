"""On a GPU, kernels check the positions that they look up, and the host hears of a bad one."""

import numpy as np
import pytest

import tensorlab as tl

GATHER, SCATTER = "Y[t,d] = E[ids[t],d]", "Y[ids[t],d] = E[t,d]"
ROWS = np.arange(12, dtype="f4").reshape(4, 3)


@pytest.fixture
def in_a_loop(stand_in):
    """Makes look-ups on a GPU that is behind, after a first one that was good."""

    def look_up(*ids):
        return tl.einsum(GATHER, stand_in.array(ROWS), stand_in.array(np.array(ids)))

    look_up(0, 1)
    stand_in.behind = True
    stand_in.calls.clear()
    return look_up


def test_look_ups_and_their_gradients_are_right(machine, torch, tensor):
    table = tensor(5, 3).requires_grad_()
    ids, seed = torch.tensor([4, -1, 0, 2], device=machine.device), tensor(4, 3)
    ours, theirs = tl.einsum(GATHER, table, ids), table[ids]
    assert torch.equal(ours, theirs)
    assert torch.equal(*(torch.autograd.grad(y, table, seed)[0] for y in (ours, theirs)))


@pytest.mark.parametrize(
    ("bad", "dtype"), [(4, "int64"), (-5, "int8"), (-(2**63), "int64"), (2**64 - 1, "uint64")]
)
@pytest.mark.parametrize("text", [GATHER, SCATTER])
def test_a_bad_position_is_named_once(machine, torch, tensor, text, bad, dtype):
    ids = torch.from_numpy(np.array([0, bad, 1, 2], dtype)).to(machine.device)
    operands, sizes = {"E": tensor(4, 3), "ids": ids}, {"ids": 4} if text == SCATTER else None
    with pytest.raises(IndexError, match=f"ids holds {bad}, .* size 4"):
        tl.einsum(text, operands, sizes=sizes)
    assert tl.einsum("td->", operands["E"]) == operands["E"].sum()


def test_positions_are_not_copied_to_the_host(stand_in, in_a_loop):
    rows = in_a_loop(3, -2)
    assert not [name for name in stand_in.calls if "Memcpy" in name]
    np.testing.assert_array_equal(rows.get(), ROWS[[3, -2]])


def test_a_bad_position_raises_in_its_own_call_though_the_gpu_is_behind(in_a_loop):
    with pytest.raises(IndexError, match="ids holds 99"):
        in_a_loop(1, 99)
