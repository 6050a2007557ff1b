"""What has been compiled for a program at other sizes, so that a new size can use it again.

The first size gets kernels with all their numbers written in. From the second on, the numbers that
differ between two models of the job become arguments, and such a kernel serves any size that is
planned alike. Which numbers those are decides only how soon another kernel is needed.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from tensorlab.codegen.choices import Choices
from tensorlab.codegen.cuda.kernels import Kernel, kernels
from tensorlab.codegen.job import Job
from tensorlab.common.syntax import parse_python
from tensorlab.runtime.cuda.habits import family
from tensorlab.runtime.cuda.preparing import prepared
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.templates import Place, Template


class Variant(NamedTuple):
    """A kernel as it is compiled."""

    kernel: Kernel
    template: Template
    opened: frozenset[Place] = frozenset()  # the numbers that are arguments

    @staticmethod
    def of(kernel: Kernel) -> "Variant":
        return Variant(kernel, Template.of(parse_python(kernel.source)))

    @property
    def kind(self) -> object:
        return self.template.outline, tuple(buffer.in_memory for buffer in self.kernel.buffers)

    def values_for(self, other: "Variant") -> dict[Place, float] | None:
        return self.template.values_for(other.template)


class History:
    def __init__(self, _family: object) -> None:
        self._variants: dict[object, list[tuple[Choices | None, Variant]]] = defaultdict(list)

    def variant_for(self, job: Job, kernel: Kernel) -> tuple[Variant, dict[Place, float]]:
        """One that can stand for the kernel, and the values that its numbers then take."""
        wanted = Variant.of(kernel)
        known = self._variants[wanted.kind]
        own = [x for choices, x in known if choices is job.choices]
        for variant in own:
            values = variant.values_for(wanted)
            if values is not None and variant.template.changed(values) <= variant.opened:
                return variant, values
        models = cached(_of_models, job.choices) if job.choices else []
        # Without a model, only the kernels of earlier calls can tell which numbers change.
        others = [x for x in models if x.kind == wanted.kind] or [x for _, x in known]
        alike = [*own, *others, wanted]
        able = (x for x in alike if x.values_for(wanted) is not None)
        model = max(able, key=lambda x: len(x.template.numbers))  # that with the most limits
        values, opened = model.values_for(wanted) or {}, set[Place]()
        for other in alike:
            shared = {place: number.value for place, number in other.template.numbers.items()}
            theirs = model.values_for(other) or values | shared
            opened |= other.opened | model.template.changed(theirs)
        variant = model._replace(opened=frozenset(opened & values.keys()))
        known.append((job.choices, variant))
        return variant, values


def _of_models(choices: Choices) -> list[Variant]:
    jobs = (prepared(replace(job, choices=choices)) for job in choices.models)
    return [Variant.of(kernel) for job in jobs for kernel in kernels(job)]


def history_of(job: Job) -> History:
    return cached(History, family(job))
