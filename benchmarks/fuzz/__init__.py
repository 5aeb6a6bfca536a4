"""Mutants of our own inputs, fed to every parser. See `__main__`."""
