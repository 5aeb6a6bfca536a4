"""From kernels to a report: counts, pressure, and what uses local memory."""
