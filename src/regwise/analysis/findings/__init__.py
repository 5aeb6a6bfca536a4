"""What costs a kernel registers, local memory or occupancy: one rule a file, listed in `rules`."""
