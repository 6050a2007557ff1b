"""Lesson 14: reading other people's code."""

from tensorlab.course.kinds.predict_value import Choose
from tensorlab.course.kinds.write_spec import FindBug, WriteSpec

EXERCISES = (
    WriteSpec(
        "read-broadcast",
        "Say this in index notation. `A` and `B` are matrices with equally long rows.",
        "y[i] = min[j](sum[d](abs(A[i,d] - B[j,d])))",
        code="y = np.abs(A[:, None] - B).sum(-1).min(1)",
        shapes={"A": (2, 2), "B": (3, 2)},
        hints=(
            "`A[:, None] - B` has three axes. Give each a label.",
            "The last axis is summed. Of the two that are left, which is number 1?",
        ),
        mistakes={
            "y[j] = min[i](sum[d](abs(A[i,d] - B[j,d])))": "That is `.min(0)`. The rows of `A` "
            "run along axis 0, and they stay.",
            "y[i] = sum[d](min[j](abs(A[i,d] - B[j,d])))": "The code sums first, so the sum goes "
            "inside the `min`.",
        },
        why="It is the distance from each row of `A` to the nearest row of `B`, along city blocks.",
    ),
    WriteSpec(
        "read-loops",
        "Say this in index notation. `y` starts as zeros.",
        "y[i] = sum[j](where(j < i, A[i,j] * x[j], 0))",
        code="""
            for i in range(len(A)):
                for j in range(len(x)):
                    if j < i:
                        y[i] += A[i, j] * x[j]
        """,
        shapes={"A": (3, 3), "x": (3,)},
        hints=(
            "Each loop is a label, and `+=` sums the one that `y` lacks.",
            "An `if` on positions is a mask.",
        ),
        mistakes={
            "y[i] = (j <= i) * A[i,j] * x[j]": "The loops leave the diagonal out.",
            "y[i] = A[i,j] * x[j]": "The `if` leaves some terms out.",
        },
        why="It is `np.tril(A, -1) @ x`.",
    ),
    Choose(
        "revealing-test",
        "This should make each row of `X` add up to 1. On which `X` does it run, and give a wrong "
        "answer?",
        ["np.ones((3, 3))", "np.ones((2, 3))", "np.eye(3)", "np.tri(3)"],
        "np.tri(3)",
        code="P = X / X.sum(axis=1)",
        level="medium",
        hints=(
            "Broadcasting lines shapes up from the right. Write the line with its labels.",
            "It divides `X[i,j]` by the total of row `j`. When does that make no difference?",
        ),
        mistakes={
            "a": "All its rows have the same total, so it does not matter which one is used.",
            "b": "That raises an error, which is the lucky case.",
            "c": "All its rows have the same total, so it does not matter which one is used.",
        },
        why="Equal sizes let the bug run, and equal values hide it. A good test has neither.",
    ),
    FindBug(
        "lifted-variance",
        "This was lifted from code that should give the variance of each row: the mean of the "
        "squared distances from that row's mean. It passed its test, on a square matrix.",
        """
        mu[i] = X[i,j] / size(j)
        tmp[i,j] = X[i,j] - mu[i]
        y[i] = tmp[i,j] * tmp[i,j] / size(j)
        """,
        bug="""
        mu[i] = X[i,j] / size(j)
        tmp[i,j] = X[i,j] - mu[i]
        y[i] = tmp[i,j] * tmp[i,j] / size(i)
        """,
        shapes={"X": (2, 4)},
        level="medium",
        hints=(
            "What is equal in a square matrix, and in no other?",
            "A mean divides by the number of its terms.",
        ),
        why="The Python said `len(X)`, which counts the rows.",
    ),
    FindBug(
        "shared-keys",
        "Several heads share each set of keys. `Q` is (head, feature), and `K` is (set, key, "
        "feature). The weights were trained with neighbouring heads sharing: with 4 heads and 2 "
        "sets, heads 0 and 1 use set 0. This version runs, and writes nonsense.",
        """
        S[(g r),k] = Q[(g r),d] * K[g,k,d]
        P[h,k] = softmax[k](S[h,k])
        """,
        bug="""
        S[(r g),k] = Q[(r g),d] * K[g,k,d]
        P[h,k] = softmax[k](S[h,k])
        """,
        shapes={"Q": (4, 1), "K": (2, 2, 1)},
        level="hard",
        hints=(
            "Which set does head 1 use here?",
            "The last label of a group changes fastest.",
        ),
        mistakes={
            "S[(r g),k] = Q[(g r),d] * K[g,k,d]; P[h,k] = softmax[k](S[h,k])": "Each head now has "
            "the right keys, but its scores land in another head's row."
        },
        why="In NumPy that is `np.tile` in place of `np.repeat`. Only a reference can catch it.",
    ),
    FindBug(
        "handwritten-backward",
        "Someone wrote this backward pass for `y[c] = x[c] / length`, where `length` is that of "
        "`x`. Training works, but slowly. `dx` should be the gradient, given `dy`.",
        """
        length = sqrt(sum[c](x[c]**2))
        y[c] = x[c] / length
        dx[c] = (dy[c] - y[c] * sum[j](dy[j] * y[j])) / length
        """,
        bug="""
        length = sqrt(sum[c](x[c]**2))
        y[c] = x[c] / length
        dx[c] = (dy[c] - y[c] * dy[c] * y[c]) / length
        """,
        shapes={"x": (3,), "dy": (3,)},
        level="hard",
        hints=(
            "A nudge to one cell of `x` changes `length`. Which cells of `y` does that change?",
            'Read `tl.explain(forward).grad("x")`, and look for a sum that this one lacks.',
        ),
        mistakes={
            "dx[c] = dy[c] / sqrt(sum[j](x[j]**2))": "That treats `length` as fixed, but `x` made "
            "it too."
        },
        why="The bug kept only each cell's effect on itself, as if the others did not move.",
    ),
)
