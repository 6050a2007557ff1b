"""The formula spelling: `C[i,k] = A[i,j] * B[j,k]`."""

import re
from functools import lru_cache

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.axes import check_dots, read_axis, refuse_bare_coefficient
from tensorlab.notation.spec import Pattern, Spec
from tensorlab.notation.text import Tokens, clean

_INDICES = re.compile(r"\[[^\[\]]*\]")
_SUBSCRIPTED = r"([^\W\d_][^\W_]*)(?:_\{([^{}]*)\}|_([^\W\d_]+))"
_SUM_SIGN = re.compile(r"(?:\\?sum|Σ|∑)(?:\\limits)?(?:_\{[^{}]*\}|_[^\W_]+)?(?![^\W_])")
_TIMES = r"(?:\s|[*·×]|\\cdot|\\times|\\,)*"
_ON_PAPER = re.compile(rf"(?>{_SUBSCRIPTED}|\w+)\s*:?=(?:{_TIMES}(?>{_SUBSCRIPTED}))+")


def from_subscripts(text: str) -> str | None:
    """The formula for a product as it is written on paper or in LaTeX: `C_ik = A_ij B_jk`."""
    text = _SUM_SIGN.sub("", text.strip().strip("$")).strip() if "_" in text else ""
    if not _ON_PAPER.fullmatch(text):
        return None

    def tensors(side: str) -> list[tuple[str, list[str]]]:
        found = re.findall(_SUBSCRIPTED, re.sub(r"\\(cdot|times)", " ", side))
        return [(name, re.findall(r"(?<=\\)[a-z]+|\w", a + b)) for name, a, b in found]

    left, right = re.split(":?=", text, maxsplit=1)
    (result, kept), factors = (*tensors(left), (left.strip(), []))[0], tensors(right)
    if not set(kept) <= {label for _, labels in factors for label in labels}:
        return None  # such as `x_new = x_old`
    product = " * ".join(f"{name}[{','.join(labels)}]" for name, labels in factors)
    return f"{result}[{','.join(kept)}] = {product}"


def parse_formula(text: str) -> Spec:
    tokens = Tokens(text, words=True)
    result = _read_tensor(tokens)
    if not tokens.take("=", ":="):
        raise tokens.error("A formula names its result first, as in C[i,k] = A[i,j] * B[j,k].")
    operands: list[Pattern] = []
    while not operands or tokens.take("*"):
        operands.append(_read_tensor(tokens))
    if not tokens.take("end"):
        raise tokens.error("Expected * here, as in C[i,k] = A[i,j] * B[j,k].")
    return Spec(text, "formula", tuple(operands), result)


@lru_cache(maxsize=16)  # the lab asks several times for each keystroke
def is_one_product(text: str) -> bool:
    """Whether a text with `=` is a formula, or a slip in one. Anything more is a program."""
    text = clean(text)
    outside = _INDICES.sub("[]", text)
    beyond = r"[-+/%<>&|~#;()^.!\\]|\*\*|=.*=|(?<!\w)(\d|for\b)|\]\[|\[[^\]]*\["
    if "[" not in text or re.search(beyond, outside) or re.search(r"[-/%#]|:(?!=)|size\(", text):
        return False
    try:
        spec = parse_formula(text)
    except TensorlabError:
        return not re.search(r"\[[^\]]*\([^\]]*[*+]", text)  # brackets in arithmetic
    bare = {x.name for x in spec.operands if text[x.span[1] - 1] != "]"}
    axes = {(x.name, n, axis.index) for x in spec.operands for n, axis in enumerate(x.axes)}
    shifted = ((name, n, x - x.offset) in axes for name, n, x in axes if x.offset and x.terms)
    return bare.isdisjoint(("pi", "inf", *spec.labels)) and not any(shifted)


def _read_tensor(tokens: Tokens) -> Pattern:
    """`A[i, j]`, or a scalar: `s` or `s[]`."""
    name = tokens.expect("label", "the name of a tensor")
    axes = []
    if tokens.take("["):
        while not tokens.take("]"):
            axes.append(read_axis(tokens))
            refuse_bare_coefficient(tokens)
            if tokens.next.kind != "]":
                tokens.expect(",", "',' or ']'")
    return Pattern(name.text, (check_dots(tokens, axes),), tokens.since(name))
