"""`tl.tt`: a matrix as a train of small cores. See docs/tensor-trains.md."""

from tensorlab.trains.cores import decompose, rebuild
from tensorlab.trains.layer import Linear
from tensorlab.trains.scaling import Precision

__all__ = ["Linear", "Precision", "decompose", "rebuild"]
