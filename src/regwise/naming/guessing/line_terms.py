"""Picking out the terms of a line that an instruction may stand for."""

from regwise.naming.evidence import Series
from regwise.naming.source.terms import CALL, MEMORY, Line, Term, function_name, identifiers
from regwise.naming.wording import without_numbers
from regwise.ptx.syntax import Instruction

# The operators that an instruction may stand for, likeliest first.
OPERATORS = {
    "add": ("+", "-"), "sub": ("-",), "neg": ("-",), "mul": ("*", "/"), "fma": ("+", "-"),
    "mad": ("+", "-"), "div": ("/",), "rcp": ("/",), "rem": ("%",), "shl": ("<<", "*"),
    "shr": (">>", "/"), "and": ("&", "%"), "or": ("|", "+"), "xor": ("^",), "not": ("~",),
    "selp": ("?",), "setp": ("<", ">", "<=", ">=", "==", "!="), "ld": (MEMORY,), "ldu": (MEMORY,),
}  # fmt: skip


def term_of(series: Series, position: int, line: Line) -> Term | None:
    """None unless the statement has as many such operations in its text as in the twin."""
    done = [n for n, number in enumerate(series.lines) if number in line.span]
    if position not in done:
        return None
    calls = [
        t
        for t in line.terms
        if t.operator == CALL and function_name(t.operands[0]) == series.operator
    ]
    # The compiler folds constants, and indices are integers, which are not counted.
    operations = [
        term
        for term in line.terms
        if term.operator == series.operator
        and len(term.operands) == 2
        and MEMORY not in term.within
        and identifiers(without_numbers(term.text))
    ]
    # The arguments of a macro may be indices too.
    for terms in (calls, operations, [term for term in operations if not term.within]):
        if len(terms) == len(done):
            return sorted(terms, key=lambda term: term.order)[done.index(position)]
    return None


def any_element(reference: Term) -> str:
    is_macro = reference.text.endswith(")") and "[" not in reference.text
    return f"{reference.text.partition('(')[0]}(…)" if is_macro else f"{reference.operands[0]}[…]"


def references(line: Line, access: Instruction) -> list[Term]:
    """The line's references that go the access's way. Of `a[i][j]`, only the whole."""
    terms = [term for term in line.terms if term.operator == MEMORY]
    rows = {term.operands[0] for term in terms if term.operands[0].endswith("]")}
    terms = [term for term in terms if term.text not in rows]
    is_store = access.opcode == "st" and "shared" not in access.modifiers
    if access.opcode in ("ld", "ldu"):
        return [term for term in terms if not term.is_stored]
    return [term for term in terms if term.is_stored and is_store] or terms
