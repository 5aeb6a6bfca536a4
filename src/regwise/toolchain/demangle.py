"""C++ symbol names as the user wrote them, from the C++ runtime's own demangler."""

import ctypes
import functools
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from regwise.model.errors import RegwiseError

# With -rdc, nvcc makes a static function's name unique by a prefix: a length, then that much text.
_STATIC_PREFIX = re.compile(r"__nv_static_(\d{1,9})_")
# nvcc's namespace for a module; the tags in which Numba numbers a function and spells its options.
_NOT_THE_USERS = re.compile(r"\b_INTERNAL_\w+::|\[abi:v\d+\](\[abi:\w+\])?")
_ANONYMOUS = "(anonymous namespace)::"
# The spaces and angle brackets in an operator's name separate nothing.
_OPERATOR = re.compile(r"\boperator(<=>|<<?=? ?|>>?=?|->|( \w+)+)")
_RUNTIME_LIMIT = 1024
"""The runtime refuses longer symbols, and those of CUTLASS are."""
_READABLE_LIMIT = 64 << 20
"""References to earlier parts can double a name's length every ten letters."""
_ALWAYS_WITHIN_LIMIT = 160
_FILTER_SECONDS = 5
_REFERENCE = re.compile(r"S([0-9A-Z]{0,2})_")
_NAMES_A_RUN = 24
"""Of the longest, as many as fit on a command line."""
_MANGLED = re.compile(r"_Z[\w$.]+", re.ASCII)
_PLAIN_HEAD = re.compile(r"(?:void|[\w:]+<[^<>]*>::type) ([\w:]+<)|[\w:]+\(")
_OPENING_OF = {")": "(", ">": "<", "]": "[", "}": "{"}

_long_names: dict[str, str] = {}


@functools.cache
def demangle(name: str) -> str:
    """As `void ns::flux<double>(double*)`. A name that is not mangled comes back as it is."""
    symbol = name
    if prefix := _STATIC_PREFIX.match(name):
        symbol = name[prefix.end() + int(prefix[1]) + 1 :]
    if _needs_filter(symbol):
        demangle_together([symbol])
        readable = _long_names.get(symbol)
    else:
        # The demangler also reads bare types, and would turn a C kernel named `f` into `float`.
        readable = _demangler()(symbol) if symbol.startswith("_Z") else None
    if readable and "_INTERNAL_" not in readable and "[abi:" not in readable:
        return readable
    return _NOT_THE_USERS.sub("", readable) if readable else name


def demangle_together(names: Iterable[str]) -> None:
    """Ready `demangle` for these. Those that are not for the runtime share one run of c++filt."""
    wanted = [name for name in names if _needs_filter(name) and name not in _long_names]
    # binutils comes with the host compiler.
    if wanted and (program := shutil.which("c++filt")):
        from regwise.toolchain.running import run_tool

        try:
            for start in range(0, len(wanted), _NAMES_A_RUN):
                batch = wanted[start : start + _NAMES_A_RUN]
                arguments = ["--no-recurse-limit", *batch]
                lines = run_tool(Path(program), arguments, timeout=_FILTER_SECONDS).stdout
                _long_names.update(zip(batch, lines.splitlines(), strict=False))
        except RegwiseError:  # out of time, so the rest stay mangled
            _long_names.update({name: name for name in wanted[start:]})


@functools.cache
def short_name(name: str) -> str:
    """As `ns::flux<double>`: no return type, parameters or anonymous namespace."""
    if demangle(name) == name and name.isidentifier():
        return name
    readable = demangle(name).replace(_ANONYMOUS, "")
    if plain := _plain_short_name(readable):
        return plain
    # Read from the right: a return type may hold expressions whose angle brackets do not balance.
    end = None
    for position, character in _outermost(_OPERATOR.sub(lambda op: "_" * len(op[0]), readable)):
        if end is None:
            end = position if character == "(" else None
        elif character == " " and not readable.startswith(" const::", position):
            return readable[position + 1 : end]
    return readable[:end]


def bare_name(name: str) -> str:
    """`push` for `ns::Stack<int>::push<float>`, as a call or a definition spells it."""
    bare = short_name(name)
    while (shorter := re.sub(r"<[^<>]*>", "", bare)) != bare:
        bare = shorter
    return bare.partition("<")[0].rpartition("::")[2]


def _plain_short_name(readable: str) -> str | None:
    """For the usual `f(…)` and `void f<…>(…)`, which are too many to read by the letter."""
    head = _PLAIN_HEAD.match(readable)
    if head is None or not readable.endswith(")"):
        return None
    start, end = 0, head.end() - 1
    if head[1]:
        start, end = head.start(1), readable.find(">(", head.end()) + 1
    name, parameters = readable[start:end], readable[end + 1 : -1]
    if not name or name.count("<") != name.count(">") or name.count("(") != name.count(")"):
        return None
    # What follows the first list must be no more of the name, as in `f(int)::g(int)`.
    return None if ")::" in parameters or "operator" in name else name


def _outermost(text: str) -> Iterator[tuple[int, str]]:
    """From right to left, the characters outside all brackets, and the outermost opening ones."""
    awaited: list[str] = []
    for position in reversed(range(len(text))):
        character = text[position]
        # Within parentheses, an angle bracket may be a comparison.
        if character in _OPENING_OF and not (character == ">" and "(" in awaited):
            awaited.append(_OPENING_OF[character])
        elif awaited and character == awaited[-1]:
            awaited.pop()
        if not awaited:
            yield position, character


@functools.cache
def _needs_filter(symbol: str) -> bool:
    """The runtime refuses a long symbol, and could not be stopped if it took for ever."""
    if not _ALWAYS_WITHIN_LIMIT < len(symbol) <= 64 * _RUNTIME_LIMIT:
        return False
    is_too_much = len(symbol) > _RUNTIME_LIMIT or _longest_reading(symbol) > _READABLE_LIMIT
    return is_too_much and _MANGLED.fullmatch(symbol) is not None


def _longest_reading(symbol: str) -> int:
    """A part is no longer than all that precedes the first reference to it or a later part."""
    length, parts = len(symbol), list[int]()
    for digits in _REFERENCE.findall(symbol):
        index = int(digits, 36) + 1 if digits else 0
        parts += [length] * (index + 1 - len(parts))
        length += parts[index]
    return length


@functools.cache
def _demangler() -> Callable[[str], str | None]:
    try:
        # PyDLL keeps the GIL: taking it back from a busy thread costs far more than the call.
        runtime = ctypes.PyDLL("libstdc++.so.6")
    except OSError as error:
        from regwise.toolchain.tools import INSTALL_CXX

        raise RegwiseError("the C++ runtime was not found", INSTALL_CXX, str(error)) from None
    cxa_demangle = runtime["__cxa_demangle"]
    cxa_demangle.restype = ctypes.c_void_p
    free = ctypes.PyDLL(None).free

    def call(symbol: str) -> str | None:
        address = cxa_demangle(symbol.encode(errors="replace"), None, None, None)
        if not address:
            return None
        text = ctypes.string_at(address).decode(errors="replace")
        free(ctypes.c_void_p(address))
        return text

    return call
