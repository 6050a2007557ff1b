"""Functions from programs to programs: gradients, contraction order, tiling and the rest."""
