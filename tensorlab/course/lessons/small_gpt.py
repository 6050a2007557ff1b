"""Lesson 12: a small GPT."""

from tensorlab.course.kinds.predict_value import PredictValue
from tensorlab.course.kinds.write_spec import FindBug, WriteGradient, WriteSpec

EXERCISES = (
    PredictValue(
        "count-weights",
        "Attention has the weights `Wq`, `Wk`, `Wv` and `Wo`. With 100 channels, and 5 heads of "
        "20 features, how many numbers are in those four? The context is 1,000 tokens.",
        4 * 100 * 5 * 20,
        hints=(
            "Each of the four has the labels `c`, `h` and `d`, in some order.",
            "Does any of them have the label `t`?",
        ),
        mistakes={100 * 5 * 20: "That is one of the four."},
        why="Every token uses the same weights, so the length of the context does not come in.",
    ),
    WriteSpec(
        "tied-weights",
        "Many GPTs use one table twice. Look up each token's row of `E`, which is (vocabulary, "
        "channel). Score it against every row of `E` by a dot product, giving (token, vocabulary).",
        """
        X[t,c] = E[ids[t],c]
        logits[t,v] = X[t,c] * E[v,c]
        """,
        shapes={"E": (3, 2), "ids": [2, 0]},
        hints=(
            "The first line is the model's first, without `Place`.",
            "The second read of `E` has a plain label for its rows.",
        ),
        why="With 50,000 words in the vocabulary, that saves one of the two largest tables.",
    ),
    WriteSpec(
        "newest-token",
        "To write, only the newest token's result is needed. `Q` is its query, as (head, feature). "
        "`K` and `V` are (head, token, feature), kept from earlier steps. Attend, dividing the "
        "scores by the root of the number of `Q`'s features, to give (head, feature).",
        """
        S[h,k] = Q[h,d] * K[h,k,d] / sqrt(size(d))
        P[h,k] = softmax[k](S[h,k])
        O[h,d] = P[h,k] * V[h,k,d]
        """,
        shapes={"Q": (1, 2), "K": (1, 3, 2), "V": (1, 3, 2)},
        level="medium",
        hints=(
            "Take the model's lines for `S`, `P` and `O`, and strike out `b` and `q`.",
            "Which keys come after the newest token?",
        ),
        mistakes={
            "O[h,e] = softmax[k](sum[d](Q[h,d] * K[h,k,d])) * V[h,k,e]": "The scores have not "
            "been divided by `sqrt(size(d))`.",
            "O[h,e] = Q[h,d] * K[h,k,d] / sqrt(size(d)) * V[h,k,e]": "The scores must go through "
            "a softmax before they mix the values.",
        },
        why="No mask is needed. Keeping `K` and `V` from step to step is called the KV cache.",
    ),
    WriteSpec(
        "gated-layer",
        "Newer models give the hidden layer a gate. Compute `(sigmoid(X @ Gate) * (X @ Up)) @ "
        "Down`, where `X` is (token, channel) and `*` goes cell by cell.",
        """
        G[t,f] = sigmoid(sum[c](X[t,c] * Gate[c,f]))
        U[t,f] = X[t,c] * Up[c,f]
        Y[t,c] = G[t,f] * U[t,f] * Down[f,c]
        """,
        shapes={"X": (1, 2), "Gate": (2, 3), "Up": (2, 3), "Down": (3, 2)},
        level="medium",
        hints=(
            "Give each of the two products with `X` its own line.",
            "The last line has three factors, which all have the hidden label.",
        ),
        mistakes={
            "G[t,f] = sigmoid(sum[c](X[t,c] * Gate[c,f])); "
            "Y[t,c] = G[t,f] * X[t,c] * Up[c,f] * Down[f,c]": "`X @ Up` sums over the channels, "
            "but your line keeps their label for its result. Use another label, or another line."
        },
        why="The gate lies between 0 and 1, and decides how much of each feature gets through.",
    ),
    FindBug(
        "sees-the-future",
        "This normalises each token, and then mixes it with earlier ones. It trains suspiciously "
        "well, and writes nonsense: a token's result depends on later tokens. The mask is right.",
        """
        N[t,c] = X[t,c] / sqrt(mean[c](X[t,c]**2) + 1e-5)
        Y[q,c] = X[q,c] + sum[k](where(k <= q, N[k,c], 0))
        """,
        bug="""
        N[t,c] = X[t,c] / sqrt(mean[t](X[t,c]**2) + 1e-5)
        Y[q,c] = X[q,c] + sum[k](where(k <= q, N[k,c], 0))
        """,
        shapes={"X": (3, 2)},
        level="hard",
        hints=(
            "Information moves between tokens wherever a label that counts them is reduced.",
            "Which cells of `X` does `N[0,0]` depend on?",
        ),
        why="A mean over tokens is a way round the mask. `e.reach` finds such leaks.",
    ),
    WriteGradient(
        "grad-residual",
        "This is the second half of a block, for one token. Given `dZ`, find `dY`.",
        """
        H[f] = relu(sum[c](Y[c] * Up[c,f]))
        Z[c] = Y[c] + H[f] * Down[f,c]
        """,
        of="Y",
        worked="""
        dH[f] = dZ[c] * Down[f,c]
        dY[c] = dZ[c] + (H[f] > 0) * dH[f] * Up[c,f]
        """,
        shapes={"Y": (2,), "Up": (2, 3), "Down": (3, 2)},
        level="hard",
        hints=(
            "Find `dH`. It goes back through `relu` only where `H[f] > 0`, which counts as 0 or 1.",
            "`Y` is read on both lines.",
        ),
        mistakes={
            "dY[j] = (H[f] > 0) * dZ[c] * Down[f,c] * Up[j,f]": "That is the way through `H`. "
            "`Y` also reaches `Z` directly.",
            "dY[j] = dZ[j] + dZ[c] * Down[f,c] * Up[j,f]": "Nothing goes back through a feature "
            "that `relu` set to zero.",
            "dY[j] = dZ[j] + relu(sum[c](dZ[c] * Down[f,c])) * Up[j,f]": "Which features pass is "
            "decided by `H`, and not by the sign of the cotangent.",
        },
        why="`dZ` arrives untouched, whatever the layer does. That is why deep stacks can learn.",
    ),
)
