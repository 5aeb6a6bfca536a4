"""C++ symbol names as the user wrote them, from the C++ runtime's own demangler."""

import ctypes
import functools
import re
from collections.abc import Callable

from regwise.model.errors import RegwiseError
from regwise.toolchain.tools import INSTALL_CXX

# With -rdc, nvcc makes a static function's name unique by a prefix: a length, then that much text.
_STATIC_PREFIX = re.compile(r"__nv_static_(\d+)_")
_MODULE_NAMESPACE = re.compile(r"\b_INTERNAL_\w+::")
_ANONYMOUS = "(anonymous namespace)::"
_OPENING, _CLOSING = "(<[{", ")>]}"


@functools.cache
def demangle(name: str) -> str:
    """As `void ns::flux<double>(double*)`. A name that is not mangled comes back as it is."""
    symbol = name
    if prefix := _STATIC_PREFIX.match(name):
        symbol = name[prefix.end() + int(prefix[1]) + 1 :]
    # The demangler also reads bare types, and would turn a C kernel named `f` into `float`.
    readable = _demangler()(symbol) if symbol.startswith("_Z") else None
    return _MODULE_NAMESPACE.sub("", readable) if readable else name


def short_name(name: str) -> str:
    """As `ns::flux<double>`: no return type, parameters or anonymous namespace."""
    readable = demangle(name).replace(_ANONYMOUS, "")
    outline = _blank_brackets(readable)
    end = outline.rfind("(")
    if end <= 0:
        return readable
    # The spaces of `operator new` and `f() const::{lambda()#1}` are part of the name.
    start = re.search(r"(?:operator .*| const::|\S)*$", outline[:end])
    return readable[start.start() if start else 0 : end]


def _blank_brackets(text: str) -> str:
    """`text` at the same length, with whatever stands inside brackets made featureless."""
    plain = re.sub(r"operator(<=>|<<?=? ?|>>?=?|->\*?)|->", lambda found: "_" * len(found[0]), text)
    outline: list[str] = []
    opened: list[str] = []
    for character in plain:
        outline.append("_" if opened else character)
        # Within parentheses, angle brackets may be comparisons, and need not balance.
        if character in _OPENING and not (character == "<" and "(" in opened):
            opened.append(character)
        elif opened and character == _CLOSING[_OPENING.index(opened[-1])]:
            opened.pop()
    return "".join(outline)


@functools.cache
def _demangler() -> Callable[[str], str | None]:
    try:
        runtime = ctypes.CDLL("libstdc++.so.6")
    except OSError as error:
        raise RegwiseError("the C++ runtime was not found", INSTALL_CXX, str(error)) from None
    cxa_demangle = runtime["__cxa_demangle"]
    cxa_demangle.restype = ctypes.c_void_p
    free = ctypes.CDLL(None).free

    def call(symbol: str) -> str | None:
        address = cxa_demangle(symbol.encode(errors="replace"), None, None, None)
        if not address:
            return None
        text = ctypes.string_at(address).decode(errors="replace")
        free(ctypes.c_void_p(address))
        return text

    return call
