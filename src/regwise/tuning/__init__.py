"""Recording a program, and the verdict on each of its kernels."""
