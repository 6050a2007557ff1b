"""A call on GPU tensors only queues work, so it can be captured in a CUDA graph."""

import numpy as np
import pytest

import tensorlab as tl

LOSS = "loss = sum[t](logsumexp[v](Z[t,v]) - Z[t,next[t]])"


def test_a_graph_replays_kernels_and_products_on_new_values(machine, torch, tensor):
    a, b, c = tensor(13, 14), tensor(14, 15), tensor(15)

    def calls():  # the first of each, so kernels are loaded during the capture
        return tl.einsum("ij,jk->ik", a, b), tl.einsum("ij,jk,k->i", a, b, c), tl.einsum("i->ii", c)

    results, replay = machine.capture(calls)
    for _ in range(2):
        a.copy_(tensor(13, 14)), c.copy_(tensor(15)), results[2].fill_(7)
        replay()
        assert all(map(torch.equal, results, (a @ b, a @ b @ c, torch.diag(c))))


def test_a_graph_reports_a_bad_position_at_the_next_call(machine, torch, tensor):
    z, next = tensor(3, 5), torch.tensor([0, 4, 2], device=machine.device)
    loss, replay = machine.capture(lambda: tl.einsum(LOSS, z, next))
    replay()
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(z, next, reduction="sum"))
    next[1] = 1 << 40
    replay()
    machine.catch_up()
    machine.capture(lambda: tl.einsum("tv->t", z))  # here it would spoil the capture
    with pytest.raises(IndexError, match=f"next holds {1 << 40}, .* size 5"):
        tl.einsum("tv->t", z)


def test_a_bad_position_in_the_last_graph_is_reported_at_exit(torch, stand_in):
    z, next = torch.ones(3, 5), torch.tensor([0, 4, 2])
    _, replay = stand_in.capture(lambda: tl.einsum(LOSS, z, next))
    next[1] = 99
    replay()
    with pytest.raises(IndexError, match="next holds 99"):
        stand_in.exit()


def test_a_warm_call_asks_the_driver_for_nothing_but_its_launch(torch, stand_in):
    x = torch.ones(4, 5)
    tl.einsum("ij->i", x)
    stand_in.calls.clear()
    assert tl.einsum("ij->i", x).tolist() == [5] * 4
    assert stand_in.calls == ["cuCtxGetDevice", "cuLaunchKernel"]


def test_what_a_graph_cannot_hold_is_refused_before_the_driver_sees_it(torch, stand_in):
    x = np.ones(3, "f4")
    for operands, reason in [
        ((torch.ones(3), stand_in.foreign(x)), "cannot be mixed"),
        ((stand_in.array(x), x), "copy an operand from the host"),
        ((stand_in.array(x), stand_in.foreign(x)), "wait for another library"),
        ((stand_in.of_numba(x), stand_in.of_numba(x)), "take memory from Numba"),
    ]:
        with pytest.raises(tl.TensorlabError, match=reason):
            stand_in.capture(lambda: tl.einsum("i,i->", *operands))  # noqa: B023


def test_cupy_gets_our_own_kernel_in_a_graph_since_it_refuses_cublas(stand_in):
    x = np.arange(144, dtype="f4").reshape(12, 12)
    a = stand_in.array(x)
    result, replay = stand_in.capture(lambda: tl.einsum("ij,jk->ik", a, a))
    replay()
    np.testing.assert_array_equal(result.get(), x @ x)
    assert not stand_in.products


def test_cupy_captures_a_call_on_a_gpu(gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a, out = cupy.ones((64, 64), "f4"), cupy.zeros((64, 64), "f4")
        stream.begin_capture()
        tl.einsum("ij,jk->ik", a, a, out=out)
        graph = stream.end_capture()
        a *= 2
        graph.launch()
        assert (out == 256).all()
