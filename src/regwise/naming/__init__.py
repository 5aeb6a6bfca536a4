"""A PTX register or a stack offset to a source variable or expression."""
