"""Sums of products of named unknowns, in which the proofs work out addresses."""

from collections import Counter

Polynomial = dict[tuple[str, ...], int]
"""Coefficients, none of them zero, by the sorted names that are multiplied together."""


def multiply_add(left: Polynomial, right: Polynomial, addend: Polynomial) -> Polynomial:
    total = Counter(addend)
    for one, factor in left.items():
        for other, times in right.items():
            total[tuple(sorted(one + other))] += factor * times
    return {term: factor for term, factor in total.items() if factor}
