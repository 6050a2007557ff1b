"""How large a spec can be. Each limit is far above real use, and keeps every later stage quick."""

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.spec import ANONYMOUS, Spec

MAX_OPERANDS = 10_000
MAX_LABELS = 20_000
MAX_AXES = 64  # of one tensor, which is NumPy's limit; and labels in one axis


def within_limits(spec: Spec) -> Spec:
    _at_most(MAX_OPERANDS, len(spec.operands), "A spec", "operands")
    for pattern in spec.patterns:
        named = [axis for axis in pattern.axes if axis.kind != "dots"]
        _at_most(MAX_AXES, len(named), "A tensor", "axes")
        for axis in named:
            _at_most(MAX_AXES, len(axis.index.terms), "One axis", "labels")
    _at_most(MAX_LABELS, len(spec.labels) + _anonymous(spec), "A spec", "labels")
    return spec


def _at_most(limit: int, amount: int, whole: str, parts: str) -> None:
    if amount > limit:
        raise TensorlabError(f"{whole} has at most {limit:,} {parts}, not {amount:,}.")


def _anonymous(spec: Spec) -> int:
    """The labels that `_` adds in rows, beyond the one that is counted already."""
    uses = sum(ANONYMOUS in x.index.labels for x in spec.axes) if spec.spelling == "rows" else 0
    return max(0, uses - 1)
