"""Changes to a kernel's PTX. Each is only a proposal until it has been proved and assembled.

Start at `table`, which lists the files of `passes`. `subject` is what a pass takes and gives, and
`hazards` what none may touch. Before the first pass, `rounding` writes out the fused multiply-adds;
after the last, `settings` writes the cap and the bounds.

All passes draw on `analyses` and `editing`. The larger ones keep their workings in `dividing`,
`outlining`, `sharing` and `spilling`. `split` stands apart, since it makes two kernels of one.
"""
