"""`tl.tt`: a matrix as a train of small cores. See docs/tensor-trains.md."""

from tensorlab.tensor.tt.cores import decompose, rebuild
from tensorlab.tensor.tt.layer import Linear
from tensorlab.tensor.tt.scaling import Precision

__all__ = ["Linear", "Precision", "decompose", "rebuild"]
