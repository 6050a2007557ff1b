"""Fit the plan of a kernel to the same nest at other sizes."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

from tensorlab.codegen.cuda.coalescing import accesses, fastest, moves_in_runs
from tensorlab.codegen.cuda.geometry import Geometry, TensorCores, TiledProduct, Transpose
from tensorlab.codegen.cuda.tiles import tileable
from tensorlab.ir.expression import factors
from tensorlab.ir.nest import Nest
from tensorlab.transforms.tiling import cut


def resized(plan: Geometry, nest: Nest) -> Geometry | None:
    """With the same tile, threads and order of loops. None if those would be wrong for the nest."""
    old, sizes = plan.nest, dict(plan.nest.loops)
    while loop := next((x for x in nest.loops if x.label not in sizes), None):
        if (piece := sizes.get(f"{loop.label}_inner")) is None:
            return None
        nest, _, _ = cut(nest, loop, piece)
    if dict(nest.loops).keys() != sizes.keys() or not _suits(plan, nest):
        return None
    new: dict[object, object] = {x: x._replace(size=nest.sizes[x.label]) for x in old.loops}
    new.update(zip(accesses(old), accesses(nest), strict=True))
    if isinstance(plan, TiledProduct):
        new.update(zip(factors(old.body, "multiply"), factors(nest.body, "multiply"), strict=True))
    plan = _swapped(plan, {**new, old: nest})
    short = isinstance(plan, TensorCores) and plan.slots < min(plan.stages, plan.steps)
    return None if short else plan


def _suits(plan: Geometry, nest: Nest) -> bool:
    """A box must keep its size, and what moved several cells at a time must still be able to."""
    old, pairs = plan.nest, list(zip(accesses(plan.nest), accesses(nest), strict=True))
    if len({then for then, _ in pairs}) != len(set(pairs)):  # two reads were one by chance
        return False
    if isinstance(plan, Transpose):
        return set(plan.reading) <= set(nest.loops)
    if not isinstance(plan, TiledProduct):
        return True
    for then, now in pairs:
        along = {loop and loop.label for loop in (fastest(old, then), fastest(nest, now))}
        runs = (n for n in (1, 2, 4, 8) if moves_in_runs(old, then, n))
        if len(along) > 1 or not all(moves_in_runs(nest, now, n) for n in runs):
            return False
    return tileable(nest) is not None


def _swapped(part: Any, new: Mapping[object, object]) -> Any:
    if part in new:
        return new[part]
    if type(part) in (tuple, frozenset):
        return type(part)(_swapped(x, new) for x in part)
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{x.name: _swapped(getattr(part, x.name), new) for x in fields(part)})
    return part
