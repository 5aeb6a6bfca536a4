"""How regwise's own time and memory grow with its input."""
