"""Facts about fixed-point arrays and tensor-train layers."""
