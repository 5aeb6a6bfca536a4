"""Whatever the user has, turned into kernels: one file for each kind of input."""
