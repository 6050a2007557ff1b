"""Lesson 2: shapes, broadcasting and reading errors."""

from tensorlab.course.kinds.predict_layout import PredictShape
from tensorlab.course.kinds.write_spec import FindBug, WriteSpec

EXERCISES = (
    PredictShape(
        "result-shape",
        "What is the shape of `y`?",
        code="""
            A, B = np.ones((5, 2, 7)), np.ones((7, 4))
            y = np.einsum("ijk,kl->li", A, B)
        """,
        hints=(
            "Write down the size of each label, from the axes that it stands on.",
            "Then read the labels after the arrow, from left to right.",
        ),
        why="The result has one axis for each label after the arrow. `j` and `k` are summed.",
    ),
    PredictShape(
        "column-and-row",
        "What is the shape of `y`?",
        code="y = np.ones((4, 1)) + np.ones(3)",
        hints=(
            "Write one shape under the other, lined up on the right.",
            "A missing axis counts as size 1, and size 1 stretches to match the other.",
        ),
        mistakes={
            (4, 1): "The second operand counts too: an axis of size 1 stretches to match it.",
            "error": "It runs. Shapes line up on the right, so the 3 meets the 1 and not the 4.",
        },
        why="Each operand stretches along the other's axis, and the result is larger than both.",
    ),
    PredictShape(
        "three-shapes",
        "What is the shape of `y`?",
        code="y = np.ones((6, 1, 5)) * np.ones((2, 1)) + np.ones((6, 5))",
        level="medium",
        hints=(
            "Take one operator at a time, the product first.",
            "Line the shapes up on the right. Which size does the last operand's 6 meet?",
        ),
        mistakes={(6, 2, 5): "That is the shape of the product. Now line `(6, 5)` up under it."},
        why="The product has shape (6, 2, 5). Lined up on the right, the last 6 meets the 2.",
    ),
    FindBug(
        "linear-layer",
        "`X` has one example in each row. `W` has one row for each output and one column for each "
        "input, as in PyTorch. This should give each example's outputs, one example to a row.",
        "bi,oi->bo",
        bug="bi,io->bo",
        names="X W -> Y",
        level="medium",
        hints=(
            "The carets mark two axes that share a label. Which of them counts inputs?",
            "The labels of `W` must come in the order in which its axes are stored.",
        ),
        why="No data moves. Swapping two labels is all that a transpose takes.",
    ),
    FindBug(
        "silent-typo",
        "This should give the dot product of every user's `features` with every film's. It raises "
        "no error.",
        "user features, film features -> user film",
        bug="user features, film feature -> user film",
        names="U F -> S",
        level="medium",
        hints=(
            "Count the different labels. How many loops should there be?",
            "A label that only one operand has is summed on its own, before any product.",
        ),
        why="Two spellings are two labels. The bug took a product of sums, not a sum of products.",
    ),
    WriteSpec(
        "any-batch",
        "The last two axes of `A` hold a matrix, and any number of axes can come before them, or "
        "none. Transpose each matrix, and leave the other axes as they are.",
        "...ij->...ji",
        names="A -> B",
        level="hard",
        hints=(
            "Begin with the spec for one matrix.",
            "`...` stands for all the axes that have no label. It is needed on both sides.",
        ),
        mistakes={"ij...->ji...": "That swaps the first two axes. The dots go where the rest are."},
        why="Dots take whatever axes the labels leave over, so one spec serves any number of axes.",
    ),
)
