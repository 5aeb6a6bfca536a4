"""What a name means where it is used."""

import re

from regwise.ptx.syntax import Integer, Operand, Part, Register, Sink, Special, Symbol, Variable

_SPECIAL = re.compile(
    r"""%(?: n?(?:tid|ctaid|warpid|smid|clusterid) | laneid | gridid | is_explicit_cluster
    | cluster_n?cta(?:id|rank) | lanemask_(?:eq|le|lt|ge|gt) | clock(?:64|_hi)? | pm\d(?:_64)?
    | envreg\d+ | globaltimer(?:_lo|_hi)? | (?:total|aggr|dynamic)_smem_size | physid
    | reserved_smem_offset_\w+ | current_graph_exec | sm_ctaid | perctamemory(?:offset|size)
    | locality_domain_\w+ )""",
    re.VERBOSE,
)
_PREDEFINED: dict[str, Operand] = {"_": Sink(), "WARP_SZ": Integer(32)}


class Scope:
    """The names declared so far in one pair of braces."""

    def __init__(self, number: int | None = None, parent: "Scope | None" = None) -> None:
        self.number = number
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self._resolved: dict[str, Operand] = {}
        self.labels: set[str] = set()
        self._single: dict[str, Variable] = {}
        self._numbered: dict[str, Variable] = {}

    def declare(self, variable: Variable) -> None:
        if variable.count is None:
            self._single[variable.name] = variable
        else:
            self._numbered[variable.name] = variable
        self._resolved.clear()

    def resolve(self, token: str) -> Operand:
        operand = self._resolved.get(token)
        if operand is None:
            operand = self._resolved[token] = self._look_up(token)
        return operand

    def resolve_label(self, symbol: Symbol) -> Symbol:
        """A label is seen from the whole of its scope, so ask only when the body has been read."""
        if symbol.name in self.labels:
            return Symbol(symbol.name, self.number)
        return self.parent.resolve_label(symbol) if self.parent else symbol

    def _look_up(self, token: str) -> Operand:
        name, _, selector = token.partition(".")
        if selector:
            base = self.resolve(name)
            return Special(token) if isinstance(base, Special) else Part(base, selector)
        variable = self._single.get(name)
        if variable is None:
            stem = name.rstrip("0123456789")
            digits = name[len(stem) :]
            variable = self._numbered.get(stem)
            if variable is None or not 0 < len(digits) < 20 or int(digits) >= (variable.count or 0):
                return self.parent.resolve(name) if self.parent else _undeclared(name)
            if digits[0] == "0":
                name = f"{stem}{int(digits)}"  # to ptxas, %r01 is %r1
        if variable.space == "reg":
            return Register(name, variable.type, self.number or 0)
        return Symbol(name, self.number)


def _undeclared(name: str) -> Operand:
    return Special(name) if _SPECIAL.fullmatch(name) else _PREDEFINED.get(name, Symbol(name))
