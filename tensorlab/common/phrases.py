"""Pieces of sentences that stay short however large the operation is."""

import re
from collections.abc import Iterable
from decimal import Decimal

from tensorlab.common.errors import series

MOST_LISTED = 8


def few(items: Iterable[object]) -> str:
    """`few("ijk")` is "i, j and k". A long list ends in "and 995 more"."""
    listed = list(items)
    if len(listed) > MOST_LISTED:
        listed[5:] = [f"{len(listed) - 5:,} more"]
    return series(listed)


def is_number(name: str) -> bool:
    """Whether a tensor is named after its value, as the 2.5 in `t * 2.5` is."""
    return bool(re.fullmatch(r"-?[0-9][0-9.e+-]*", name))


def big(number: int) -> str:
    """A whole number of any size: 1,234 or 1.2e+400."""
    return f"{number:,}" if abs(number) < 10**15 else f"{Decimal(number):.1e}"
