"""What recording costs a program, and how that grows. Needs a GPU."""
