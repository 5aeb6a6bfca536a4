"""Cutting lines that would swamp the terminal. JSON has them whole."""


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
