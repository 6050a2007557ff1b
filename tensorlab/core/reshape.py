"""Whether a reshape can keep its buffer."""

from tensorlab.core.layout import Layout


def reshaped_strides(layout: Layout, shape: tuple[int, ...]) -> tuple[int, ...] | str:
    """Strides that give the same cells this shape, or a sentence on why there are none.

    Two axes merge only if the outer one steps over exactly all of the inner one.
    """
    old = [axis for axis, size in enumerate(layout.shape) if size > 1] if all(shape) else []
    strides, inner, room, step = [], None, 1, 1
    for size in reversed(shape):
        while old and room % size:
            outer = old.pop()
            if inner is None or room == 1:
                step = layout.strides[outer]
            elif layout.strides[outer] != layout.strides[inner] * layout.shape[inner]:
                size, stride = layout.shape[inner], layout.strides[inner]
                return (
                    f"Axes {outer} and {inner} could not merge: axis {outer} has stride "
                    f"{layout.strides[outer]}, and to run on from axis {inner} it needs "
                    f"{size} × {stride} = {size * stride}."
                )
            inner, room = outer, room * layout.shape[outer]
        strides.append(step)
        room, step = max(room // max(size, 1), 1), step * max(size, 1)
    return tuple(reversed(strides))
