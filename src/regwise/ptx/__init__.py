"""PTX: reading it, printing it, and what its instructions do to registers and control.

`parser` gives the values of `syntax`, and `printer` turns them back into text. `effects` has the
tables of what each instruction reads, writes and orders. The passes and the checker both trust
those, and the analyses built on them: `control_flow`, `liveness`, `linear` and `calls`.
"""
