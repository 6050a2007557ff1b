"""PyTorch's tensors on a GPU: `out`, autograd, autocast and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.runtime.cuda.compiler import compile_kernel

OUTS = {
    "dense": lambda room: room[:144].view(12, 12),
    "turned": lambda room: room[:144].view(12, 12).T,
    "with gaps": lambda room: room.view(24, 24)[::2, :12],
    "unaligned": lambda room: room[1:145].view(12, 12),
}


@pytest.mark.parametrize("spec", ["ij,jk->ik", "ij,ji->ij", "ij,ij->ii"])
@pytest.mark.parametrize("kind", OUTS)
def test_out_is_filled_and_nothing_beside_it(torch, tensor, spec, kind):
    a, b, room = tensor(12, 12), tensor(12, 12), tensor(576)
    expected, out = room.clone(), OUTS[kind](room)
    values = torch.diag((a * b).sum(1)) if spec.endswith("ii") else torch.einsum(spec, a, b)
    OUTS[kind](expected).copy_(values)
    assert tl.einsum(spec, a, b, out=out) is out
    assert torch.equal(room, expected)


def test_out_costs_no_copy(torch, stand_in, monkeypatch):
    x, out = torch.ones(6, 8), torch.zeros(12)
    monkeypatch.setattr(torch.Tensor, "new_empty", None)
    tl.einsum("ij->i", x, out=out[::2])
    assert out.tolist() == [8, 0] * 6
    x, out = stand_in.array(np.ones((6, 8))), stand_in.array(np.zeros(6))
    tl.einsum("ij->i", x, out=out)
    assert out.get().tolist() == [8] * 6
    assert stand_in.calls.count("cuLaunchKernel") == 2


def test_out_may_overlap_an_operand(torch, tensor):
    room = tensor(13, 12)
    a, out = room[:12], room[1:]
    expected = a.T * a
    assert torch.equal(tl.einsum("ji,ij->ij", a, a, out=out), expected)


def test_out_that_autograd_has_saved_is_known_to_have_changed(tensor):
    x, out = tensor(3).requires_grad_(), tensor(3)
    y = (x * out).sum()
    tl.einsum("ij->i", tensor(3, 2), out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
def test_gradients_of_any_order(torch, tensor, dtype):
    operands = [tensor(*shape, dtype=dtype).requires_grad_() for shape in ((2, 3, 4), (4, 2))]
    seed, found = tensor(2, 2, 3, dtype=dtype), []
    for einsum in tl.einsum, torch.einsum:
        result = einsum("bij,jk->bki", *operands)
        first = torch.autograd.grad(result, operands, seed, create_graph=True)
        found.append([result, *first, *torch.autograd.grad(first[0], operands[1], operands[0])])
    assert all(map(torch.equal, *found))


def test_a_comparison_of_transposed_cells_sees_their_values(torch, tensor):
    x = tensor(5, 6)
    assert torch.equal(tl.einsum("Y[j,i] = X[i,j] == 2", x).bool(), x.T == 2)
    rows = (x + torch.arange(6, device=x.device) / 8).requires_grad_()  # with no ties
    found = (tl.einsum("ij->i", rows, reduce="min"), rows.amin(1))
    assert torch.equal(*(torch.autograd.grad(y.sum(), rows)[0] for y in found))


def test_flags_transforms_and_host_scalars_are_not_lost(torch, tensor):
    z = tensor(3, dtype="complex64") + 1j
    assert tl.einsum("i,i->", z.conj(), z) == (z.conj() * z).sum()
    assert torch.equal(tl.einsum("i,->i", z.conj().imag, 2), -2 * z.imag)
    x = tensor(2, 3)
    assert torch.equal(torch.vmap(lambda row: tl.einsum("i,i->", row, row))(x), (x * x).sum(1))
    with torch.autograd.forward_ad.dual_level():
        total = tl.einsum("ij->", torch.autograd.forward_ad.make_dual(x, 2 * x))
        assert torch.autograd.forward_ad.unpack_dual(total).tangent == 2 * x.sum()


def test_autocast_makes_a_product_half_as_in_torch_einsum(torch, tensor):
    a, b = tensor(3, 4).requires_grad_(), tensor(4, 2)
    torch.set_autocast_enabled("cuda", True)  # torch.autocast would first look for a GPU
    try:
        product, kept = (tl.einsum("ij,jk->ik", a, b, dtype=x) for x in (None, torch.float32))
        double = tl.einsum("ij,jk->ik", a.double(), b.double())
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert [x.dtype for x in (product, kept, double)] == [torch.half, torch.float, torch.double]
    product.sum().backward()
    assert torch.equal(product.float(), a @ b) and torch.equal(a.grad, b.sum(1).expand(3, 4))


def test_a_new_thread_finds_the_gpu(torch, tensor):
    x = tensor(3, 4)
    with ThreadPoolExecutor(1) as thread:
        assert torch.equal(thread.submit(tl.einsum, "ij->i", x).result(), x.sum(1))


def test_a_gpu_that_is_too_old_is_named():
    (kernel,) = kernels(tl.explain("ij->i").operation.job)
    with pytest.raises(tl.TensorlabError, match="this GPU is sm_70, and the kernels need sm_75"):
        compile_kernel(kernel, (7, 0))
