"""Numbers with their units: counts, and times and sizes to three figures."""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def duration(seconds: float) -> str:
    value, unit = next(
        ((seconds / scale, unit) for scale, unit in ((1, "s"), (1e-3, "ms")) if seconds >= scale),
        (seconds * 1e6, "µs"),
    )
    return f"{_three_figures(value)} {unit}"


def size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{_three_figures(count / 1024**power)} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def _three_figures(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
