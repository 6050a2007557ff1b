"""tl.einsum on other libraries' arrays, beside each library's own einsum.

python -m benchmarks.arrays
"""

import timeit
from collections.abc import Callable
from functools import partial

import dask.array as da
import numpy as np
import torch
from distributed import LocalCluster

import tensorlab as tl

# A spec, the size of each label, and the size of its chunks.
CHUNKED = [
    ("ij,jk->ik", {"i": (3000, 1000), "j": (3000, 1000), "k": (3000, 1000)}),
    (
        "bhqd,bhkd->bhqk",
        {"b": (16, 2), "h": (12, 12), "q": (384, 384), "k": (384, 384), "d": (64, 64)},
    ),
    ("adb,cd->cba", {"a": (640, 80), "b": (320, 320), "c": (24, 24), "d": (320, 320)}),
    ("txy,xy->t", {"t": (800, 100), "x": (300, 300), "y": (400, 400)}),
    ("ni,nj->ij", {"n": (1_000_000, 100_000), "i": (48, 48), "j": (48, 48)}),
    ("ij,jk,kl->il", {"i": (2000, 500), "j": (2000, 500), "k": (2000, 500), "l": (200, 200)}),
]
LAYERS = [
    ("ij,jk->ik", {"i": 3, "j": 3, "k": 3}),
    ("bi,oi->bo", {"b": 64, "i": 256, "o": 128}),
    ("bhqd,bhkd->bhqk", {"b": 8, "h": 8, "q": 256, "k": 256, "d": 64}),
    ("bthd,hde->bte", {"b": 16, "t": 256, "h": 8, "d": 64, "e": 512}),
    ("adb,cd->cba", {"a": 160, "b": 168, "c": 24, "d": 168}),
]
RNG = np.random.default_rng(0)


def compare(title: str, calls: dict[str, Callable[[], object]], rounds: int) -> None:
    """The best time of each, taking turns. The first call is tensorlab's."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(rounds):
        for name, call in calls.items():
            best[name] = min(best[name], *timeit.repeat(call, number=1, repeat=2))
    (_, ours), *others = best.items()
    leads = ", ".join(f"{time / ours:5.2f}× {name}" for name, time in others)
    print(f"{title:34} {ours * 1e3:9.3f} ms  {leads}", flush=True)


def terms(spec: str) -> list[str]:
    return spec.split("->")[0].split(",")


def on_dask(where: str) -> None:
    for spec, labels in CHUNKED:
        looks = (zip(*map(labels.get, term), strict=True) for term in terms(spec))
        arrays = [
            da.from_array(RNG.random(shape, "float32"), chunks, name=False).persist()
            for shape, chunks in looks
        ]

        def run(einsum: Callable[..., da.Array], spec: str = spec, arrays: list = arrays) -> None:
            einsum(spec, *arrays).sum().compute()  # a sum, so that little travels to the client

        optimized = partial(da.einsum, optimize=True)
        calls = {"": partial(run, tl.einsum), "da.einsum(optimize=True)": partial(run, optimized)}
        compare(f"{where} {spec}", calls, rounds=2)


def on_torch() -> None:
    for spec, sizes in LAYERS:
        tensors = [torch.rand([sizes[x] for x in term], requires_grad=True) for term in terms(spec)]
        cotangent = torch.rand_like(torch.einsum(spec, *tensors).contiguous())

        def both_ways(einsum, spec=spec, tensors=tensors, cotangent=cotangent):
            return torch.autograd.grad(einsum(spec, *tensors), tensors, cotangent)

        calls = {
            "": partial(both_ways, tl.einsum),
            "torch.einsum": partial(both_ways, torch.einsum),
        }
        compare(f"forward and back {spec}", calls, rounds=10_000 if max(sizes.values()) < 9 else 20)


if __name__ == "__main__":
    on_torch()
    on_dask("threads")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, cluster.get_client():
        on_dask("processes")
