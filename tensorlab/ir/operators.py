"""The table of scalar operations. A row with a description is also a function of `tl.ops`.

`code` is Python over the arguments {0}, {1} and {2}, which the interpreter and both compilers run.
A derivative is the cotangent of one argument, written with other rows: x, y and z are the
arguments, r is the result and g is its cotangent. An argument without one has the gradient zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Operator:
    code: str  # or the infix between any number of arguments
    derivatives: tuple[str | None, ...] = ()
    description: str = ""
    takes: str = "fc"  # the kinds of dtype that it computes in; other integers become floats
    gives: Literal["same", "bool", "real", "choice"] = "same"
    library: str = ""  # the kinds for which it calls the maths library, as NumPy does best
    by_kind: Mapping[str, str] = field(default_factory=dict)  # other code for a kind of dtype
    compiled: Mapping[str, str] = field(default_factory=dict)  # the same, where Numba is not NumPy
    complex_derivatives: tuple[str, ...] = ()  # where they differ

    @property
    def infix(self) -> bool:
        return "{" not in self.code

    @property
    def scalar_only(self) -> bool:
        """Whether the code branches on its arguments, and so cannot take whole arrays."""
        return self.takes == "i" or any(
            word in self.code for word in (" if ", " or ", "dawsn", "erf")
        )

    def code_for(self, kind: str, compiled: bool) -> str:
        code = self.by_kind.get(kind, self.code)
        return self.compiled.get(kind, code) if compiled else code

    @property
    def arity(self) -> int:
        return 2 if self.infix else sum(f"{{{n}}}" in self.code for n in range(4))


REAL, NUMBERS, ORDERED, ANY = "f", "iufc", "biuf", "biufc"
_NAN_WINS = "{0} != {0} and ({1} == {1} or {2} < {3})"


def _smooth(name: str, derivative: str, description: str) -> Operator:
    return Operator(f"np.{name}({{0}})", (derivative,), description, library="fc")


def _test(code: str, description: str = "", takes: str = ORDERED) -> Operator:
    return Operator(code, (), description, takes, "bool")


OPERATORS: dict[str, Operator] = {
    # Arithmetic. A sum or a product can have any number of arguments.
    "add": Operator(" + ", ("g", "g"), "x + y.", ANY, by_kind={"b": " | "}),
    "multiply": Operator(" * ", ("g * y", "g * x"), "x * y.", ANY, by_kind={"b": " & "}),
    "subtract": Operator("{0} - {1}", ("g", "-g"), "x - y.", NUMBERS),
    "divide": Operator(
        "{0} / {1}", ("g / y", "-g * r / y"), "x / y.", compiled={"c": "complex_divide({0}, {1})"}
    ),
    "floor_divide": Operator(
        "{0} // {1}",
        (),
        "x / y, rounded down.",
        "iuf",
        compiled={"i": "-{0} if {1} == -1 else {0} // {1}"},
    ),
    "remainder": Operator("{0} % {1}", ("g", "-g * (x // y)"), "x % y, with y's sign.", "iuf"),
    "negative": Operator("-{0}", ("-g",), "-x.", NUMBERS),
    "square": Operator("{0} * {0}", ("2 * g * x",), "x².", NUMBERS),
    "fma": Operator("{0} * {1} + {2}", ("g * y", "g * x", "g"), "x * y + z, in one pass.", NUMBERS),
    "power": Operator(
        "{0} ** {1}",  # at x = 0 the textbook derivatives would be 0 times infinity
        ("g * y * x ** (0 if y == 0 else y - 1)", "g * r * log(1 if x == 0 else x)"),
        "x to the power y.",
        NUMBERS,
        library="fc",
        compiled=dict.fromkeys("iu", "{dtype}(whole_power({0}, {1}))"),
    ),
    "sqrt": Operator("np.sqrt({0})", ("g / (2 * r)",), "The square root.", library="c"),
    "hypot": Operator(
        "np.hypot({0}, {1})",
        ("g * (x / (1 if r == 0 else r))", "g * (y / (1 if r == 0 else r))"),
        "The square root of x² + y², without overflow.",
        REAL,
        library="fc",
    ),
    # Exponentials and logarithms.
    "exp": _smooth("exp", "g * r", "e to the power x."),
    "log": _smooth("log", "g / x", "The natural logarithm."),
    "log2": _smooth("log2", "g / (x * 0.6931471805599453)", "The logarithm to base 2."),
    "log10": _smooth("log10", "g / (x * 2.302585092994046)", "The logarithm to base 10."),
    # Trigonometry.
    "sin": _smooth("sin", "g * cos(x)", "The sine."),
    "cos": _smooth("cos", "-g * sin(x)", "The cosine."),
    "tan": _smooth("tan", "g * (1 + square(r))", "The tangent."),
    "sinh": _smooth("sinh", "g * cosh(x)", "The hyperbolic sine."),
    "cosh": _smooth("cosh", "g * sinh(x)", "The hyperbolic cosine."),
    "tanh": Operator(
        "np.tanh({0})",
        ("g * (1 - square(r))",),
        "The hyperbolic tangent.",
        library="fc",
        compiled={"c": "complex_tanh({0})"},
    ),
    "arcsin": _smooth("arcsin", "g / (sqrt(1 - x) * sqrt(1 + x))", "The inverse sine."),
    "arccos": _smooth("arccos", "-g / (sqrt(1 - x) * sqrt(1 + x))", "The inverse cosine."),
    "arctan": _smooth("arctan", "g / (1 + square(x))", "The inverse tangent."),
    "arcsinh": Operator(
        "np.arcsinh({0})",
        ("g / hypot(1, x)",),
        "The inverse hyperbolic sine.",
        library="fc",
        complex_derivatives=("g / cosh(r)",),
    ),
    "arccosh": _smooth("arccosh", "g / (sqrt(x - 1) * sqrt(x + 1))", "The inverse of cosh."),
    "arctanh": _smooth("arctanh", "g / (1 - x) / (1 + x)", "The inverse hyperbolic tangent."),
    "arctan2": Operator(
        "np.arctan2({0}, {1})",
        ("g * (y / hypot(x, y) / hypot(x, y))", "-g * (x / hypot(x, y) / hypot(x, y))"),
        "The angle whose tangent is x / y, in the right quadrant.",
        REAL,
        library="fc",
    ),
    # Activations and special functions.
    "relu": Operator(
        "{zero} if {0} <= {zero} else {0}",
        ("0 if x <= 0 else g",),
        "x where it is positive, and otherwise 0.",
        "iuf",
    ),
    "sigmoid": Operator(
        "{one} / ({one} + np.exp(-{0}))",
        ("g * r * sigmoid(-x)",),  # 1 - r would have no digits left where r is near 1
        "1 / (1 + exp(-x)).",
        library="fc",
        by_kind={"c": "np.exp(-np.log({one} + np.exp(-{0})))"},  # 1 / (inf + inf j) is NaN
    ),
    "erf": Operator(
        "erf({0})", ("g * 1.1283791670955126 * exp(-square(x))",), "The error function.", REAL
    ),
    "dawsn": Operator("dawsn({0})", ("g * (1 - 2 * x * r)",), "Dawson's integral.", REAL),
    # Signs and rounding. In a derivative x stands for its conjugate, so conj(x) is x itself.
    "abs": Operator(
        "abs({0})",
        ("g * sign(x)",),
        "The magnitude.",
        NUMBERS,
        "real",
        complex_derivatives=("0 if x == 0 else real(g) * (conj(x) / abs(x))",),
    ),
    "sign": Operator(  # Numba's np.sign takes a large unsigned number for a negative one
        "{one} if {0} > {zero} else -{one} if {0} < {zero} else {0}", (), "-1, 0 or 1.", "iuf"
    ),
    "floor": Operator("np.floor({0})", (), "The nearest whole number below.", REAL),
    "ceil": Operator("np.ceil({0})", (), "The nearest whole number above.", REAL),
    "rint": Operator("np.rint({0})", (), "The nearest whole number, with ties to even.", REAL),
    "conj": Operator("{0}.conjugate()", ("conj(g)",), "The complex conjugate.", ANY),
    "real": Operator("{0}.real", ("real(g)",), "The real part.", ANY, "real"),
    # Choices. A NaN is never lost, and in a tie x takes the gradient.
    "maximum": Operator(
        "np.maximum({0}, {1})", ("0 if x < y else g", "g if x < y else 0"), "The larger.", ORDERED
    ),
    "minimum": Operator(
        "np.minimum({0}, {1})", ("0 if x > y else g", "g if x > y else 0"), "The smaller.", ORDERED
    ),
    "where": Operator(
        "{1} if {0} else {2}",
        (None, "g if x else 0", "0 if x else g"),
        "y where x is true, and otherwise z.",
        ANY,
        "choice",
    ),
    # Comparisons.
    "equal": _test("{0} == {1}", "x == y.", ANY),
    "not_equal": _test("{0} != {1}", "x != y.", ANY),
    "less": _test("{0} < {1}", "x < y."),
    "less_equal": _test("{0} <= {1}", "x <= y."),
    "greater": _test("{0} > {1}", "x > y."),
    "greater_equal": _test("{0} >= {1}", "x >= y."),
    # Does the term {0} at position {2} take the place of {1} at {3}? A NaN beats every number.
    "beats_max": _test("{0} > {1} or {0} == {1} and {2} < {3} or " + _NAN_WINS),
    "beats_min": _test("{0} < {1} or {0} == {1} and {2} < {3} or " + _NAN_WINS),
    # Fixed point, on int64. The functions are in codegen/scalars.py.
    "round_nearest": Operator("round_nearest({0}, {1})", takes="i"),
    "round_to_zero": Operator("round_to_zero({0}, {1})", takes="i"),
    "round_down": Operator("round_down({0}, {1})", takes="i"),
    "round_at_random": Operator("round_at_random({0}, {1}, {2})", takes="i"),
    "random_bits": Operator("random_bits({0}, {1})", takes="i"),
    "saturate": Operator("saturate({0}, {1})", takes="i"),
    "wrap_around": Operator("wrap_around({0}, {1})", takes="i"),
}
