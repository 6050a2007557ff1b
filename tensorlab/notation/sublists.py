"""NumPy's sublist form: `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""

import operator
import string
from collections.abc import Sequence
from typing import Any

from tensorlab.common.errors import TensorlabError, TensorlabTypeError
from tensorlab.notation.limits import MAX_LABELS

_LETTERS = string.ascii_uppercase + string.ascii_lowercase  # NumPy's, in order of character code
_FIRST_IDEOGRAPH = 0x4E00  # more than MAX_LABELS of them follow


def from_sublists(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The same call as a spec in letters and its operands."""
    if arguments and isinstance(arguments[0], bytes):  # NumPy takes that as a spec too
        return arguments[0].decode(errors="replace"), arguments[1:]
    pairs = len(arguments) // 2
    try:
        terms = ["".join(map(_letter, labels)) for labels in arguments[1::2]]
        result = ["".join(map(_letter, labels)) for labels in arguments[2 * pairs :]]
    except TypeError:
        pairs = 0
    if pairs == 0:
        raise TensorlabTypeError(
            "Pass the spec first, as in einsum('ij,jk->ik', a, b), "
            "or a list of integers after each operand, as in einsum(a, [0, 1], b, [1, 2])."
        )
    return "->".join([",".join(terms), *result]), arguments[: 2 * pairs : 2]


def _letter(label: Any) -> str:
    if label is Ellipsis:
        return "..."
    number = operator.index(label)
    if not 0 <= number < MAX_LABELS:
        raise TensorlabError(f"A label in a sublist is from 0 to {MAX_LABELS - 1}, not {number}.")
    return _LETTERS[number] if number < len(_LETTERS) else chr(_FIRST_IDEOGRAPH + number)
