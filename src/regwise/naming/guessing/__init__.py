"""Naming a value from the data flow and the text of its line, where the twin has not named it.

`guesses` is the way in. It asks `plain_names` for variables, parameters and constants, and
`references` for loads and addresses, and else spells out an expression. `places` gives them an
instruction's lines of source, and `line_terms` the terms there that it may stand for.
"""
