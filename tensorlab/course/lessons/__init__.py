"""The exercises of the course, lesson by lesson. Reading these files gives the answers away."""

from tensorlab.course.kinds.exercise import Exercise
from tensorlab.course.lessons import (
    attention,
    backpropagation,
    beyond_products,
    blas_and_rows,
    convolution,
    einsum_is_loops,
    flash_attention,
    on_the_gpu,
    reading_code,
    shapes_and_errors,
    small_gpt,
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
    "Beyond products": beyond_products.EXERCISES,
    "A small GPT": small_gpt.EXERCISES,
    "Why FlashAttention is fast": flash_attention.EXERCISES,
    "Reading other people's code": reading_code.EXERCISES,
}
