"""Proving names with the debug twin: the same source, compiled with `-G`.

1. `compiling` starts that compile beside the real one.
2. `runs` runs both builds in the interpreter. The `explorer` takes each down both sides of its
   branches, while `traces` notes the values of each register and of each variable.
3. `matching` finds each register's `candidates` by those values, and makes a `choice` among them.
   `depots` does the same for the objects in local memory. `source_steps` finds the values that no
   variable holds, and `signatures` the functions whose parameters the optimiser has changed.
4. `census` says what became of every variable, and `comparison` gathers it all as `Evidence`.
"""
