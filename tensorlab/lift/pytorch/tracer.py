"""Each of PyTorch's operators becomes primitives: by its rule, its decomposition, or as opaque."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._decomp import _core_aten_decompositions_post_autograd
from torch._ops import OpOverload
from torch._subclasses import fake_tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from tensorlab.call.bind_call import values_of
from tensorlab.lift import primitives as p
from tensorlab.lift import views
from tensorlab.lift.pytorch.fakes import FROM_DATA, Fakes, is_half, numpy_dtype, plain, tensors_in
from tensorlab.lift.pytorch.modules import Modules
from tensorlab.lift.pytorch.patterns import Patterns
from tensorlab.lift.pytorch.rules import RULES, Arguments
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array, upstream
from tensorlab.lift.views import ROUNDING, Variable

_decompositions = functools.cache(_core_aten_decompositions_post_autograd)


class Tracer(Fakes, TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, modules: Modules) -> None:
        Fakes.__init__(self, modules)
        TorchDispatchMode.__init__(self)
        self.patterns = Patterns()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import all of torch.compile

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if func.namespace in ("prim", "profiler") or "assert" in func.__name__:
            return func(*args, **kwargs)
        self.recording.look()
        inside = self.recording.inside
        nested = sum(x.f_code.co_name == "lifted" for x in inside)
        layer = any(x.f_globals.get("__name__") == "torch.nn.functional" for x in inside)
        self.recording.own = not (nested or layer)
        if func.overloadpacket is torch.ops.aten.lift_fresh and id(args[0]) not in self.variables:
            return self.new_input("", args[0], spelled=True)
        args, kwargs = pytree.tree_map_only(Tensor, self.faked, (args, kwargs))
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        if func is torch.ops.aten._local_scalar_dense.default:
            with plain():
                return self.known(args[0]).item()
        if func.overloadpacket is torch.ops.aten.index:
            args = args[0], [x for index in args[1] for x in self.unmasked(index)]
        try:
            result = self.lifted(func, args, kwargs)
        except (fake_tensor.DynamicOutputShapeException, fake_tensor.DataDependentOutputException):
            raise refusal(FROM_DATA) from None
        self.patterns.label(inside, self.held, result)
        return result

    def lifted(self, func: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        name = func.overloadpacket.__name__ if func.namespace == "aten" else ""
        written = [x for x in func._schema.arguments if x.alias_info and x.alias_info.is_write]
        if written and (written[0].is_out or (name.endswith("_") and name not in RULES)):
            done = self.in_place(func, args, kwargs)
        else:
            done = self.by_rule(func, name, args, kwargs) if name in RULES else NotImplemented
        if done is NotImplemented and not (written and name in RULES):
            with self:
                own = _decompositions().get(func)
                done = own(*args, **kwargs) if own else NotImplemented
                done = func.decompose(*args, **kwargs) if done is NotImplemented else done
        if done is not NotImplemented:
            return done
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise refusal(
                f"{name} is random, and a program is not. Pass its values as an argument."
            )
        if written:
            raise refusal(f"{func.name()} writes to a tensor in a way that lifting does not know.")
        return self.opaque(func, args, kwargs)

    def in_place(self, func: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        """`x.add_(y)` is `x + y`, which every view of x then sees."""
        name = func.overloadpacket.__name__
        outs = {x.name: kwargs[x.name] for x in func._schema.arguments if x.is_out}
        plain_name = name.replace("__i", "__", 1) if name[:2] == "__" else name.rstrip("_")
        pure = getattr(torch.ops.aten, plain_name, None) if func.namespace == "aten" else None
        if pure is None or torch.Tag.nondeterministic_seeded in func.tags:
            return NotImplemented
        named = {key: x for key, x in kwargs.items() if key not in outs}
        with self:
            made = pure(*args, **named)
        for target, new in zip(outs.values() or args[:1], pytree.tree_leaves(made), strict=True):
            if torch.Tag.inplace_view in func.tags:
                self.variables[id(target)] = target, self.variable(new)
            elif outs and target.shape != new.shape:
                if target.numel():
                    raise refusal(f"The result has the shape {tuple(new.shape)}, and out has not.")
                array = views.cast(self.variable(new).array, numpy_dtype(target.dtype))
                self.variables[id(target)] = target, Variable(array)
            else:
                self.write(target, self.variable(new).array)
        return func(*args, **kwargs)

    def by_rule(self, func: OpOverload, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        result = args[0] if "dropout" in name else func(*args, **kwargs)
        schema = func._schema.arguments
        given = {x.name: x.default_value for x in schema}
        given |= dict(zip(given, args, strict=False)) | kwargs
        if not (tensors := pytree.tree_leaves(result)):
            return result
        first, one, other = tensors[0], given.get("self"), given.get("other")
        if is_half(first) and not self.given_halves:
            read = map(self.read, tensors_in(given))
            if any(x.kind == "given" for array in read for x in upstream(array)):
                raise refusal(ROUNDING)
        facts = {
            "name": name,
            "shape": tuple(first.shape),
            "result": numpy_dtype(first.dtype),
            "write": lambda name, array: self.variable(given[name]).assign(array),
        }
        if (
            first.dtype == torch.bool
            and one is not None
            and isinstance(other, Tensor | int | float | complex)
        ):
            facts["common"] = numpy_dtype(torch.result_type(one, other))
        if name == "detach":
            facts["learns"] = self.learns(self.variable(args[0]).array)
        if name == "as_strided":
            facts["dense"] = args[0].is_contiguous() and not args[0].storage_offset()
        return self.recorded(result, given, lambda arrays: RULES[name](Arguments(**arrays | facts)))

    def recorded(
        self,
        result: Any,
        given: dict[str, Any],
        rule: Callable[[dict[str, Any]], Array | Sequence[Array] | None],
    ) -> Any:
        """Give each tensor of the result its array. One that shares memory is a view."""
        arrays = pytree.tree_map_only(Tensor, self.read, given)
        if (made := rule(arrays)) is None:
            return NotImplemented
        key, base = next(iter(given.items()))

        def part(number: int, like: Tensor, array: Array | None = None) -> Array:
            own = made if array is None or array is arrays[key] else rule(arrays | {key: array})
            chosen = own if isinstance(own, Array) else (own or ())[number]
            assert chosen.shape == like.shape, (chosen, like.shape)
            return views.cast(chosen, numpy_dtype(like.dtype))

        for number, tensor in enumerate(tensors_in(result)):
            if tensor is base:
                continue
            if isinstance(base, Tensor) and torch._C._is_alias_of(tensor, base):
                variable = self.variable(base).view(functools.partial(part, number, tensor))
                self.untracked.update([id(tensor)] * (id(base) in self.untracked))
            else:
                variable = Variable(part(number, tensor))
            self.variables[id(tensor)] = tensor, variable
            if torch.is_grad_enabled():
                continue
            if self.recording.within("torch.autograd.function"):
                variable.array.custom = variable.array.cell is not None
            else:
                self.untracked.add(id(tensor))
        return result

    def opaque(self, func: OpOverload, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        leaves, structure = pytree.tree_flatten((args, kwargs))
        fakes = {n: x for n, x in enumerate(leaves) if isinstance(x, Tensor)}
        tensors = tensors_in(result)

        def run(number: int, *values: np.ndarray) -> np.ndarray:
            pairs = zip(fakes.items(), values, strict=True)
            real = {n: torch.tensor(np.array(x)).to(fake.dtype) for (n, fake), x in pairs}
            own, named = pytree.tree_unflatten(
                [real.get(n, x) for n, x in enumerate(leaves)], structure
            )
            return np.asarray(values_of(tensors_in(func(*own, **named))[number]))

        def steps(arrays: dict[str, Array]) -> list[Array]:
            name, operands = func.overloadpacket.__name__.strip("_"), list(arrays.values())
            return [
                p.opaque(name, operands, x.shape, numpy_dtype(x.dtype), functools.partial(run, n))
                for n, x in enumerate(tensors)
            ]

        return self.recorded(
            result,
            {str(n): x for n, x in fakes.items()} or {"": None},
            steps if fakes else lambda _: steps({}),
        )
