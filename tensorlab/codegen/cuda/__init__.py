"""The cuda and cudasim backends: choose a kernel for each nest, write it, then run it."""
