"""A version 1 pickle of `tl.compile` names the class of its operands by this path."""

from tensorlab.call.stand_ins import Example

__all__ = ["Example"]
