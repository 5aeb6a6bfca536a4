"""Numbers with their units: counts, and times and sizes to three figures."""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def figure(number: int | None) -> str:
    return "?" if number is None else f"{number:,}"


def span(ends: tuple[int, int] | None) -> str:
    """As `80-95`, or `88` if the ends are the same."""
    return "-".join(map(str, dict.fromkeys(ends or ())))


def stored_and_loaded(stored: int, loaded: int) -> list[str]:
    """Two cells of a table."""
    return [f"{count:,} B" if count else "-" for count in (stored, loaded)]


def duration(seconds: float) -> str:
    seconds = float(f"{seconds:.3g}") if seconds < 1 else seconds  # or 0.9996 would be 1000 ms
    for scale, unit in ((1, "s"), (1e-3, "ms")):
        if seconds >= scale:
            return f"{_three_figures(seconds / scale)} {unit}"
    return f"{_three_figures(seconds * 1e6)} µs"


def size(count: int) -> str:
    if count < 1024:
        return f"{count} B"
    power = min((count.bit_length() - 1) // 10, 3)
    return f"{_three_figures(count / 1024**power)} {('KiB', 'MiB', 'GiB')[power - 1]}"


def _three_figures(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
