"""Lesson 4: the BLAS family, and batch, input and output rows."""

from tensorlab.course.kinds.predict_layout import PredictShape
from tensorlab.course.kinds.write_spec import WriteSpec

EXERCISES = (
    WriteSpec(
        "batched-ger",
        "Each row of `X` is a vector, and so is each row of `Y`. Take the outer product of each "
        "row of `X` with the same row of `Y`, and stack those matrices along the first axis.",
        "bi,bj->bij",
        names="X Y -> A",
        hints=(
            "Write `ger` for one pair of vectors first.",
            "The label that counts rows is a batch label. Nothing is summed.",
        ),
        mistakes={"bi,bj->ij": "That adds the outer products up, which makes it a `gemm`."},
        why="It is the batched `gemm` with its summed label left out.",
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
        "`X` is a picture, stored as (height, width, colour). Take the dot product of every colour "
        "with every colour, over all the pixels. The picture is passed twice.",
        "hwi,hwj->ij",
        names="X X -> G",
        level="medium",
        hints=(
            "The two copies pick their colours independently, and so need two labels for them.",
            "Both copies read the same pixel, and no pixel is left in the result.",
        ),
        mistakes={"hwc,hwc->c": "That meets each colour only with itself, which is the diagonal."},
        why="With height and width merged, it is `X.T @ X`. That is symmetric, so BLAS has a "
        "routine, `syrk`, that computes only half of it.",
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
        "chain-rows",
        "`G` is a batch of functions, each with one input axis and two output axes. `F` is a batch "
        "that takes those two axes to one. Give the batch of functions that apply `G` and then "
        "`F`. Write it in rows.",
        "b|jk->o; b|i->jk => b|i->o",
        names="F G -> H",
        level="hard",
        hints=(
            "All three tensors are `batch|input->output`. `;` separates the operands, and `=>` "
            "comes before the result.",
            "What `G` gives out, `F` takes in. The result takes in what `G` does.",
        ),
        why="The input row of `F` is summed against the output row of `G`. That is `F.compose(G)`.",
    ),
)
