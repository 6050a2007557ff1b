"""Lesson 5: the gradient of an einsum is an einsum."""

from tensorlab.course.kinds.write_spec import FindBug, WriteGradient

EXERCISES = (
    WriteGradient(
        "grad-vector",
        "This makes `y` from `A` and `x`. Given `dy`, the gradient of the loss for `y`, find `dx`.",
        "ij,j->i",
        of="x",
        names="A x -> y",
        hints=(
            "`dy` has the labels of `y`, and `dx` has the labels of `x`.",
            "`x[j]` went into every `y[i]`, multiplied by `A[i, j]`. Send `dy[i]` back that way.",
        ),
        why="The same loops, with `x` and `y` changing places. As a matrix product, `A.T @ dy`.",
    ),
    WriteGradient(
        "grad-weights",
        "This layer makes `Y` from a batch `X` and weights `W`. Given `dY`, find `dW`.",
        "bi,oi->bo",
        of="W",
        names="X W -> Y",
        hints=(
            "Every tensor keeps its labels. Only which one is written changes.",
            "`dW` has the shape of `W`. Which label does that leave to be summed?",
        ),
        why="Every example used the same weights, so their gradients add up over the batch.",
    ),
    WriteGradient(
        "grad-sum",
        "This makes `Y` from `A` alone. Given `dY`, find `dA`. A label may be in the result alone: "
        "it gets the size that it needs.",
        "ijk->ki",
        of="A",
        names="A -> Y",
        level="medium",
        hints=(
            "Raise one cell of `A` by 1. Which cell of `Y` changes, and by how much?",
            "Cells of `A` that differ only in `j` get the same gradient.",
        ),
        why="The gradient of a sum is a repeat, and the gradient of a repeat is a sum.",
    ),
    WriteGradient(
        "grad-bilinear",
        "This makes a score `s` for each example, from `U`, `M` and `V`. Given `ds`, find `dM`.",
        "bi,ij,bj->b",
        of="M",
        names="U M V -> s",
        level="medium",
        hints=(
            "Take `M` out of the product. All the other factors stay.",
            "`ds` joins them with the labels of `s`, and the result takes the labels of `M`.",
        ),
        why="With any number of operands the rule is one swap: that operand with the result.",
    ),
    FindBug(
        "grad-square",
        "For `Y = A @ X @ B`, this should make `dX` from `dY`, `A` and `B`. It passed its test, in "
        "which `B` was square and symmetric.",
        "il,ij,kl->jk",
        bug="il,ij,lk->jk",
        names="dY A B -> dX",
        level="hard",
        hints=(
            "Write the forward spec, with `j` and `k` for `X`. What are the labels of `B` there?",
            "A tensor has the same labels in the gradient as it had going forward.",
        ),
        why="The bug had `B` in place of `B.T` in `A.T @ dY @ B.T`. Test with sizes that differ.",
    ),
    WriteGradient(
        "grad-diagonal",
        "This multiplies the diagonal of `A` by `x`, cell by cell. Given `dy`, find `dA`.",
        "ii,i->i",
        of="A",
        names="A x -> y",
        level="hard",
        hints=(
            "`dA` has the shape of `A`. What is the gradient of a cell that was never read?",
            "tensorlab lets a label appear twice in a result, although NumPy does not.",
        ),
        why="SpecAnswer a diagonal goes back as writing one, with zeros everywhere else.",
    ),
)
