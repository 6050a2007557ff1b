"""Lesson 1: einsum is loops."""

from tensorlab.course.kinds.predict_value import PredictValue
from tensorlab.course.kinds.write_spec import FindBug, WriteSpec

EXERCISES = (
    WriteSpec(
        "row-totals",
        "Add up each row of the matrix `A`, to give one number for each row.",
        "ij->i",
        names="A -> y",
        hints=(
            "Give each axis of `A` a label: the first counts rows, and the second columns.",
            "A label that you leave out after the arrow is summed away.",
        ),
        mistakes={"ij->j": "That adds up each column. The label that you keep is not summed."},
        why="The loop over columns has no place in the result, so its terms pile up in one cell.",
    ),
    PredictValue(
        "by-hand",
        "Work out `y` without running the code.",
        code="""
            A = np.array([[1, 2],
                          [3, 4]])
            x = np.array([10, 1])
            y = np.einsum("ij,i->j", A, x)
        """,
        hints=(
            "Write the line inside the loops: `y[j] += A[i, j] * x[i]`.",
            "`y[0]` has two terms, one for each `i`. Both come from column 0 of `A`.",
        ),
        mistakes={
            (12, 34): "That pairs `x` with the columns. Its label is `i`, which counts rows.",
            (30, 7): "That sums over `j`. The label after the arrow is the one that stays.",
        },
        why="`x` weights the rows: ten of the first and one of the second.",
    ),
    WriteSpec(
        "matrix-vector",
        "Multiply the matrix `A` by the vector `x`, as `A @ x` does.",
        "ij,j->i",
        names="A x -> y",
        hints=(
            "Each number of `y` is one row of `A`, multiplied cell by cell with `x` and added up.",
            "`x` runs along a row, so it shares its label with the columns of `A`.",
        ),
        why="A shared label lines two axes up, and leaving it out of the result adds the products.",
    ),
    WriteSpec(
        "from-loops",
        "Write the spec that does what these loops do.",
        "qp,rq->rp",
        code="""
            for p in range(P):
                for q in range(Q):
                    for r in range(R):
                        C[r, p] += A[q, p] * B[r, q]
        """,
        level="medium",
        hints=(
            "The order of the `for` lines does not matter. Look only at the last line.",
            "Copy what is inside each pair of brackets: the operands first, then the result.",
        ),
        why="A spec is the innermost line with everything but its indices rubbed out.",
    ),
    WriteSpec(
        "diagonal",
        "Take the diagonal of the square matrix `A`, as a vector.",
        "ii->i",
        names="A -> y",
        level="medium",
        hints=(
            "How many loops does it take to visit a diagonal?",
            "Nothing forbids one label on two axes of an operand.",
        ),
        mistakes={"ii->": "That adds the diagonal up, which is the trace. Keep its numbers apart."},
        why="One loop moves along both axes at once: `y[i] = A[i, i]`.",
    ),
    FindBug(
        "row-dots",
        "This should give the dot product of each row of `A` with the same row of `B`. It runs, "
        "and its result has the right shape.",
        "ij,ij->i",
        bug="ij,kj->i",
        names="A B -> y",
        level="hard",
        hints=(
            "Count the loops. How many does the task need?",
            "Which rows of `B` go into `y[0]`?",
        ),
        why="With a label of its own, every row of `B` met every row of `A`, and was summed.",
    ),
)
