"""Cutting names and lines that would swamp the terminal. JSON has them whole."""

LONGEST_NAME = 72


def abridge(name: str, limit: int = LONGEST_NAME) -> str:
    """Keeps both ends, since instances of a template differ late in their names."""
    half = (limit - len("...")) // 2
    return name if len(name) <= limit else f"{name[:half]}...{name[-half:]}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
