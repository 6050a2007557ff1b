"""Lesson 11: softmax, norms, masks and look-ups, and their backward passes."""

from tensorlab.course.kinds.write_spec import FindBug, WriteGradient, WriteSpec

EXERCISES = (
    WriteSpec(
        "dense-relu",
        "`X` is (example, input), `W` is (input, output), and `b` has a bias for each output. "
        "Compute `X @ W + b`, and then set what is negative to zero.",
        "H[n,o] = relu(sum[i](X[n,i] * W[i,o]) + b[o])",
        shapes={"X": (2, 3), "W": (3, 2), "b": [-1.0, -3.0]},
        hints=(
            "Two lines are easiest: the product with its bias, and then `relu`.",
            "On one line, say where the sum goes, with `sum[i](...)`.",
        ),
        mistakes={
            "H[n,o] = relu(sum[i](X[n,i] * W[i,o] + b[o]))": "The bias is inside the sum, so it "
            "is added once for every input.",
            "H[n,o] = relu(sum[i](X[n,i] * W[i,o])) + b[o]": "The bias goes in before `relu`.",
            "H[n,o] = X[n,i] * W[i,o] + b[o]": "That is `X @ W + b`. Now set what is negative to "
            "zero, on a second line.",
        },
        why="Without `relu`, any number of such layers would multiply out to a single one.",
    ),
    WriteSpec(
        "pick-scores",
        "`Z` is (example, class), and `right` has each example's true class. For each example, "
        "how far is the score of its true class below its highest score?",
        "gap[n] = max[c](Z[n,c]) - Z[n,right[n]]",
        shapes={"Z": (3, 4), "right": [1, 3, 0]},
        hints=(
            "An index can be a cell of another tensor.",
            "`n` comes twice in the look-up: it chooses the row, and also the position in it.",
        ),
        mistakes={
            "gap[n] = Z[n,right[n]] - max[c](Z[n,c])": "That is how far it is above the highest."
        },
        why="Put `logsumexp`, a smooth maximum, in place of `max`, and that is the cross-entropy.",
    ),
    WriteSpec(
        "layer-norm",
        "`X` is (token, channel). Subtract from each token the mean of its channels. Then divide "
        "it by `sqrt(v + 1e-5)`, where `v` is the mean of the squares of what is left.",
        """
        C[t,c] = X[t,c] - mean[c](X[t,c])
        Y[t,c] = C[t,c] / sqrt(mean[c](C[t,c]**2) + 1e-5)
        """,
        shapes={"X": (2, 3)},
        level="medium",
        hints=(
            "Give the centred values a line of their own.",
            "Both means are over the channels, so each token gets its own.",
        ),
        mistakes={
            "Y[t,c] = (X[t,c] - mean[c](X[t,c])) / sqrt(mean[c](X[t,c]**2) + 1e-5)": "Square what "
            "is left after the mean is taken away, and not `X` itself.",
            "C[t,c] = X[t,c] - mean[t](X[t,c]); "
            "Y[t,c] = C[t,c] / sqrt(mean[t](C[t,c]**2) + 1e-5)": "Those means are over the "
            "tokens. Each token needs its own, over its channels.",
        },
        why="It is the lesson's norm, after centring. No token is affected by any other.",
    ),
    FindBug(
        "mask-too-late",
        "Query `q` should share all of its weight among the keys 0 to `q`. The zeros are in the "
        "right places, but something else is wrong.",
        "P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))",
        bug="""
        A[q,k] = softmax[k](S[q,k])
        P[q,k] = where(k <= q, A[q,k], 0)
        """,
        shapes={"S": (3, 3)},
        level="medium",
        hints=(
            "Add up the first row of each result.",
            "Mask the scores, and not the weights. Which score gets no weight at all?",
        ),
        mistakes={
            "P[q,k] = softmax[k](where(k <= q, S[q,k], 0))": "A score of 0 still gets weight, "
            "since `exp(0)` is 1.",
            "P[q,k] = softmax[k](where(k <= q, S[q,k], -1e9))": "That works until the scores are "
            "as large as that number. `-inf` always does.",
            "P[q,k] = softmax[k](where(k < q, S[q,k], -inf))": "That hides key `q` too, so query "
            "0 has no key at all.",
        },
        why="The hidden keys still counted in the total, so they changed the weights that stayed.",
    ),
    WriteGradient(
        "grad-table",
        "This looks up a row of `E` for each token, and scales it. Given `dX`, find `dE`.",
        "X[t,d] = E[ids[t],d] * scale[t]",
        of="E",
        worked="dE[ids[t],d] = dX[t,d] * scale[t]",
        shapes={"E": (3, 2), "ids": [2, 0, 2, 2], "scale": (4,)},
        level="medium",
        hints=(
            "Lesson 5's rule still holds: the operand and the result trade places.",
            "A look-up can stand on the left of a line too. It then adds into those rows.",
        ),
        mistakes={
            "dE[ids[t],d] = dX[t,d] / scale[t]": "The backward pass does not undo the forward one. "
            "It multiplies by the slope, which is `scale[t]`."
        },
        why="A row that was read twice collects twice, and one that was never read gets zeros.",
    ),
    WriteGradient(
        "grad-log-softmax",
        "These are the logarithms of a softmax's weights. Given `dY`, find `dZ`.",
        """
        L[n] = logsumexp[c](Z[n,c])
        Y[n,c] = Z[n,c] - L[n]
        """,
        of="Z",
        worked="""
        dL[n] = -dY[n,c]
        dZ[n,c] = dY[n,c] + dL[n] * exp(Y[n,c])
        """,
        shapes={"Z": (2, 3)},
        level="hard",
        hints=(
            "Find `dL` first. `L[n]` was used again for every `c`.",
            "`Z` is read on both lines, so it collects from both. The slope of `logsumexp` for "
            "each term is that term's softmax weight.",
        ),
        mistakes={
            "dZ[n,c] = dY[n,c]": "That is what comes through the last line. `Z` also made `L`.",
            "dZ[n,c] = dY[n,c] * (1 - exp(Y[n,c]))": "A score changes its whole row of `Y`, and "
            "not only its own cell.",
            "dZ[n,c] = dY[n,c] - exp(Y[n,c])": "What comes back through `L` is its slope times "
            "`dL`, and `dL` comes from `dY`.",
        },
        why="Each row of `dZ` adds up to 0, since raising every score alike changes nothing.",
    ),
)
