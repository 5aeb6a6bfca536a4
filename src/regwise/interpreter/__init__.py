"""Runs one thread of PTX on the CPU."""
