"""The exercises of the course, lesson by lesson. SpecAnswer these files gives the answers away."""

from tensorlab.course.kinds.exercise import Exercise
from tensorlab.course.lessons import (
    attention,
    backpropagation,
    blas_and_rows,
    convolution,
    einsum_is_loops,
    on_the_gpu,
    shapes_and_errors,
    strides_and_views,
    tensor_trains,
    why_it_is_slow,
)

COURSE: dict[str, tuple[Exercise, ...]] = {
    "Einsum is loops": einsum_is_loops.EXERCISES,
    "Shapes, broadcasting and errors": shapes_and_errors.EXERCISES,
    "Strides, views and copies": strides_and_views.EXERCISES,
    "The BLAS family, and rows": blas_and_rows.EXERCISES,
    "Gradients": backpropagation.EXERCISES,
    "Convolution and pooling": convolution.EXERCISES,
    "Attention": attention.EXERCISES,
    "Why it is slow": why_it_is_slow.EXERCISES,
    "On the GPU": on_the_gpu.EXERCISES,
    "Tensor trains in fixed point": tensor_trains.EXERCISES,
}
