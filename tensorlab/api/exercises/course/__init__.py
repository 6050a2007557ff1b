"""The exercises of the course, lesson by lesson. Reading these files gives the answers away."""

from tensorlab.api.exercises.course import (
    attention,
    blas,
    convolution,
    gpu,
    gradients,
    loops,
    shapes,
    speed,
    strides,
    trains,
)

COURSE = {
    "Einsum is loops": loops.EXERCISES,
    "Shapes, broadcasting and errors": shapes.EXERCISES,
    "Strides, views and copies": strides.EXERCISES,
    "The BLAS family, and rows": blas.EXERCISES,
    "Gradients": gradients.EXERCISES,
    "Convolution and pooling": convolution.EXERCISES,
    "Attention": attention.EXERCISES,
    "Why it is slow": speed.EXERCISES,
    "On the GPU": gpu.EXERCISES,
    "Tensor trains in fixed point": trains.EXERCISES,
}
