"""See what holds a CUDA kernel's registers, and tune it without changing the program."""
