"""From a PTX register or a stack offset to a source variable or expression.

An optimised build has no debug information, so a name is found in one of two ways:

- `twin` proves it. The source is also compiled with `-G`, both builds are run on the same made-up
  inputs, and a register is named after the variable that took the same values. `debug` reads that
  build's DWARF, and what the comparison shows is cached as `evidence`.
- `guessing` fills in the rest. It matches the `dataflow` of the PTX to the terms of the line that
  an instruction came from, which `source` parses.

`names.Names` puts the two together, and is where to start reading. Only the twin can make the name
of a variable certain: a wrong name is far worse than none.
"""
