"""Lesson 4: the BLAS family, and batch, input and output rows."""

from tensorlab.api.exercises.predicting import PredictShape
from tensorlab.api.exercises.writing import WriteSpec

EXERCISES = (
    WriteSpec(
        "ger",
        "The heart of BLAS's `ger` is an outer product: every number of `x` times every number of "
        "`y`, with a row for each number of `x`.",
        "i,j->ij",
        names="x y -> A",
        hints=("The vectors can differ in length. Can they share a label?", "Nothing is summed."),
        why="Two labels are two loops, and both stay in the result.",
    ),
    WriteSpec(
        "gemv-t",
        "`gemv` has a flag that makes it compute `A.T @ x`. Do the same, on `A` as it is stored.",
        "ij,i->j",
        names="A x -> y",
        hints=(
            "`x` has one number for each row of `A`.",
            "The result has one number for each column.",
        ),
        mistakes={"ij,j->i": "That is `A @ x`, without the transpose."},
        why="The flag moves no data. It only says which axis of `A` is summed.",
    ),
    WriteSpec(
        "syrk",
        "`syrk` multiplies a matrix by its own transpose. Give the dot product of every column of "
        "`X` with every column of `X`. The matrix is passed twice.",
        "ki,kj->ij",
        names="X X -> G",
        level="medium",
        hints=(
            "The two copies pick their columns independently, and so need two labels for them.",
            "A dot product of two columns runs down the rows.",
        ),
        mistakes={"ik,jk->ij": "That compares rows with rows, which is `X @ X.T`."},
        why="This is `X.T @ X`. It is symmetric, so `syrk` computes only half of it.",
    ),
    WriteSpec(
        "batched-gemm",
        "`A` and `B` are stacks of matrices, stacked along their first axis. Multiply each matrix "
        "of `A` by the transpose of the matching matrix of `B`, and stack the results likewise.",
        "bik,bjk->bij",
        level="medium",
        hints=(
            "Write `A @ B.T` for one pair of matrices first. Which axes meet?",
            "A batch label is in both operands, and in the result too.",
        ),
        why="A label in every tensor is never summed: it just repeats the whole product.",
    ),
    PredictShape(
        "stored-rows",
        "What is the shape of `y`, as it is stored?",
        code="y = tl.range_of_shape(batch=[7], input=[2, 3], output=[5])",
        level="medium",
        hints=(
            "Rows are written `batch|input->output`, but that is not how they are stored.",
            "In `W @ x`, which axis of the matrix comes first: its output or its input?",
        ),
        mistakes={(7, 2, 3, 5): "That is the order in which rows are written, not stored."},
        why="Batch, output, input: the input comes last, as in the matrix of `W @ x`.",
    ),
    WriteSpec(
        "apply-rows",
        "`W` has two input axes and one output axis. `x` has a batch axis, and two output axes "
        "that match the inputs of `W`. Apply `W` to each member of the batch. Try it in rows.",
        "ij->o; b|ij => b|o",
        names="W x -> y",
        level="hard",
        hints=(
            "A tensor is `batch|input->output`, and a row that it lacks is left out.",
            "`;` separates operands and `=>` comes before the result. What `W` takes in, `x` "
            "gives out.",
        ),
        why="The input row of `W` is summed against the output row of `x`, whatever its length.",
    ),
)
