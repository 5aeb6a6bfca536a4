"""How many consecutive registers each operand of an instruction covers.

The listing names only the first: `DADD R2, R4, R6` reads R4 to R7. A rule takes the modifiers and
the operands that are not predicates, and gives a width for each in order; the rest are one wide.
NVIDIA publishes none of this, so the tests hold it against `nvdisasm -plr`.
"""

import re
from collections.abc import Callable, Sequence

Modifiers = tuple[str, ...]
Operands = Sequence[str]
Rule = Callable[[Modifiers, Operands], Sequence[int]]

_WIDE_TYPES = frozenset({"64", "U64", "S64", "F64"})
_DATA_WIDTHS = {
    **dict.fromkeys([*_WIDE_TYPES, "F32x2", "F16x4", "BF16x4"], 2),
    **dict.fromkeys(["128", "256", "F32x4", "F16x8", "BF16x8"], 4),  # 256 bits take two operands
}
_SHAPE = re.compile(r"(\d+)x(\d+)x(\d+)|(16|8)(8)(\d+)")
_COORDINATES = {"1D": 1, "2D": 2, "3D": 3, "CUBE": 3, "1D_BUFFER": 1}


def operand_widths(opcode: str, modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return _RULES.get(opcode, _by_data_type)(modifiers, operands)


def _by_data_type(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    """Loads, stores, atomics and 64-bit integer arithmetic. `.E` makes the last address 64-bit."""
    data = next((_DATA_WIDTHS[m] for m in modifiers if m in _DATA_WIDTHS), 1)
    widths = [1 if "[" in operand else data for operand in operands]
    if "E" in modifiers:
        addresses = [index for index, operand in enumerate(operands) if "[" in operand]
        if addresses:
            widths[addresses[-1]] = 2
    return widths


def _fixed(*widths: int) -> Rule:
    return lambda modifiers, operands: widths


def _multiply_add(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    if "WIDE" in modifiers:
        return 2, 1, 1, 2
    return (1, 1, 1, 2) if "HI" in modifiers else ()


def _convert(result_kinds: str) -> Rule:
    """The types that differ from 32 bits are named; their first letter says whose they are."""

    def rule(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
        wide = [modifier[0] in result_kinds for modifier in modifiers if modifier in _WIDE_TYPES]
        return 1 + (True in wide), 1 + (False in wide)

    return rule


def _convert_float(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return [1 + (m == "F64") for m in modifiers if m in ("F16", "BF16", "F32", "F64")]


def _special_register(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return (1 if "32" in modifiers else 2,)


def _match(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return 1, 1 + ("U64" in modifiers)


def _packed_floats(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return [2, *(1 + ("F32x2" in operand) for operand in operands[1:])]


def _barrier_object(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return (2, 1, 1) if "ARRIVE" in modifiers else _by_data_type(modifiers, operands)


def _matrix_transfer(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    count = next((int(modifier) for modifier in modifiers if modifier in ("2", "4")), 1)
    if "MT1616" in modifiers:
        count *= 2
    return [1 if "[" in operand else count for operand in operands]


def _matrix_move(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return (2, 1) if any(modifier.endswith("4TO8") for modifier in modifiers) else ()


def _tensor_memory(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    shape = 4 if "16dp256bit" in modifiers else 2 if "16dp128bit" in modifiers else 1
    repeats = next((int(m[1:]) for m in modifiers if re.fullmatch(r"x\d+", m)), 1)
    return [1 if "[" in operand else shape * repeats for operand in operands]


def _shape(modifiers: Modifiers) -> tuple[int, ...]:
    """M, N and K, from `16816` or from `64x256x16`. A new spelling reads as the commonest shape."""
    for modifier in modifiers:
        if shape := _SHAPE.fullmatch(modifier):
            return tuple(int(extent) for extent in shape.groups() if extent)
    return 16, 8, 16


def _warp_matrix(element_bits: int, sum_bits: int) -> Rule:
    """D = A × B + C, each spread evenly over the 32 threads. A sparse A holds half its elements."""

    def rule(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
        m, n, k = _shape(modifiers)
        if (m, k, element_bits) == (8, 4, 16):  # Volta's shape, run in steps on quarter warps
            return 2, 2, 2, 2
        bits = element_bits
        if "TF32" in modifiers:
            bits = 32
        elif "S4" in modifiers or "U4" in modifiers:
            bits = 4
        half_sums = "F16" in modifiers and "F32" not in modifiers
        sums = m * n * (16 if half_sums else sum_bits) // 1024
        left = m * k * bits // (2048 if "SP" in modifiers else 1024)
        return sums, left, k * n * bits // 1024, sums

    return rule


def _warpgroup_matrix(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    """The sums are spread over 128 threads. A is in four registers, or has a descriptor too."""
    _, n, _ = _shape(modifiers)
    sums = n // 4 if "F16" in modifiers and "F32" not in modifiers else n // 2
    return (sums, 4, sums) if "[" in operands[1] else (sums, 4, 4, sums)


def _texture(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    """Two results of up to two channels each, then the coordinates and options in two groups."""
    position, dimension = next(
        ((i, o) for i, o in enumerate(operands) if o.removeprefix("ARRAY_") in _COORDINATES),
        (len(operands), "1D"),
    )
    mask = operands[position + 1 :]
    channels = int(mask[0], 16).bit_count() if mask else 4
    if "F16" in modifiers:
        channels = (channels + 1) // 2
    coordinates = _COORDINATES[dimension.removeprefix("ARRAY_")] + dimension.startswith("ARRAY")
    options = sum(modifier in ("B", "LL", "LB", "AOFFI", "DC", "MS") for modifier in modifiers)
    groups = [coordinates, options]
    if "SCR" in modifiers:  # the same values, dealt evenly between the two groups
        groups = [(coordinates + options + 1) // 2, (coordinates + options) // 2]
    sources = [
        2 if operand.startswith("UR") else max(width, 1)
        for operand, width in zip(operands[2:], [*groups, 1], strict=False)
    ]
    return [max(channels - 2, 1), min(channels, 2), *sources]


def _surface(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    dimension = next((m for m in modifiers if m.removesuffix("_ARRAY") in _COORDINATES), "1D")
    coordinates = _COORDINATES[dimension.removesuffix("_ARRAY")] + dimension.endswith("ARRAY")
    data = _by_data_type(modifiers, operands)
    return [
        coordinates if "[" in o else width for o, width in zip(operands[:2], data, strict=False)
    ]


def _tensor_copy(addresses: int) -> Rule:
    """Shared addresses come before the coordinates; the next operand points to the tensor map."""
    return lambda modifiers, operands: (
        addresses + next((int(m[0]) for m in modifiers if re.fullmatch(r"\dD", m)), 0),
        2,
    )


def _tensor_core(modifiers: Modifiers, operands: Operands) -> Sequence[int]:
    return [1 + operand.startswith("gdesc") for operand in operands]


_RULES: dict[str, Rule] = {
    **dict.fromkeys(["DADD", "DMUL", "DFMA", "DSETP", "DMNMX"], _fixed(2, 2, 2, 2)),
    **dict.fromkeys(["SHF", "USHF", "MUFU", "FSET", "I2I", "I2IP"], _fixed()),
    **dict.fromkeys(["LEPC", "RET", "CALL", "BRX", "BRXU", "JMX", "JMXU"], _fixed(2)),
    **dict.fromkeys(["IMAD", "UIMAD"], _multiply_add),
    **dict.fromkeys(["I2F", "UI2F"], _convert("F")),
    **dict.fromkeys(["F2I", "UF2I"], _convert("SU")),
    "F2F": _convert_float,
    **dict.fromkeys(["CS2R", "CS2UR"], _special_register),
    "MATCH": _match,
    **dict.fromkeys(["FADD2", "FMUL2", "FFMA2"], _packed_floats),
    "SYNCS": _barrier_object,
    **dict.fromkeys(["LDSM", "STSM"], _matrix_transfer),
    "MOVM": _matrix_move,
    **dict.fromkeys(["LDTM", "STTM"], _tensor_memory),
    "BMMA": _warp_matrix(1, 32),
    "OMMA": _warp_matrix(4, 32),
    **dict.fromkeys(["IMMA", "QMMA"], _warp_matrix(8, 32)),
    "HMMA": _warp_matrix(16, 32),
    "DMMA": _warp_matrix(64, 64),
    **dict.fromkeys(["HGMMA", "IGMMA", "QGMMA", "BGMMA"], _warpgroup_matrix),
    **dict.fromkeys(["TEX", "TLD", "TLD4", "TXD"], _texture),
    **dict.fromkeys(["SULD", "SUST", "SURED"], _surface),
    **dict.fromkeys(["UTCHMMA", "UTCIMMA", "UTCQMMA", "UTCOMMA", "UTCCP"], _tensor_core),
    **dict.fromkeys(["UTMALDG", "UTMAPF"], _tensor_copy(2)),
    **dict.fromkeys(["UTMASTG", "UTMAREDG"], _tensor_copy(1)),
    "UTMACCTL": _fixed(2),
    **dict.fromkeys(["UBLKCP", "UBLKRED"], _fixed(2, 2)),
}
