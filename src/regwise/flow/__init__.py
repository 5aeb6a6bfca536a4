"""Graph algorithms shared by PTX and machine code.

A graph is a sequence that gives each block's successors by number. Block 0 is the entry.
"""
