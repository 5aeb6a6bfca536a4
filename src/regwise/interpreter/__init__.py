"""Runs one thread of PTX on the CPU, to name values and to test the passes.

`machine` runs a function's blocks. Each instruction becomes a closure (`steps`) over a list of
values (`slots`), and `operations` says what it computes. What `memory` was never given is made up
by `inputs`, to suit the use that `kinds` finds for it.
"""
