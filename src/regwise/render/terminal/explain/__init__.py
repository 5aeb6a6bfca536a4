"""The output of `explain`.

`report` prints the overview and the next steps, and has `kernel` print each kernel in detail, with
its `findings`, the `holders` of its registers and spills, and its `variables`.
"""
