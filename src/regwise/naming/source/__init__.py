"""The user's source, a line at a time.

`files` finds and reads what a module's line records name. `c` and `python` parse it into `terms`,
which are the same for both languages.
"""
