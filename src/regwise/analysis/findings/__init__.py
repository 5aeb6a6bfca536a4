"""What costs a kernel registers, local memory or occupancy: the `rules`, and what they share."""
