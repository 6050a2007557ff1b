"""The formula spelling: `C[i,k] = A[i,j] * B[j,k]`."""

import re

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.axes import check_dots, read_axis, refuse_bare_coefficient
from tensorlab.notation.spec import Pattern, Spec
from tensorlab.notation.text import NO_SUBTRACTION, Tokens

ONE_PRODUCT = (
    "The right side of a formula is one product of tensors, as in C[i,k] = A[i,j] * B[j,k]. "
    "For anything else, such as A + B, use Tensors and the operators in tl.ops."
)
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
    _refuse_other_operators(text)
    tokens = Tokens(text, words=True)
    result = _read_tensor(tokens)
    if not tokens.take("=", ":="):
        raise tokens.error("A formula names its result first, as in C[i,k] = A[i,j] * B[j,k].")
    operands: list[Pattern] = []
    while not operands or tokens.take("*"):
        if tokens.next.kind in ("number", "("):
            raise tokens.error(ONE_PRODUCT)
        operands.append(_read_tensor(tokens))
    if not tokens.take("end"):
        raise tokens.error(ONE_PRODUCT)
    return Spec(text, "formula", tuple(operands), result)


def _refuse_other_operators(text: str) -> None:
    depth = 0
    for position, char in enumerate(text):
        depth += (char == "[") - (char == "]")
        if depth == 0 and char in "-/^@":
            raise TensorlabError(ONE_PRODUCT, text, [(position, position + 1)])
        if depth and char == "-":
            raise TensorlabError(NO_SUBTRACTION, text, [(position, position + 1)])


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
