"""The means by which the passes change a function."""
