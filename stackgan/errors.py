"""The exception that commands print without a traceback, and the warning about captions."""

MAX_LISTED_NAMES = 10


class InputError(ValueError):
    """Invalid user input. The message names the value and the fix."""


class CaptionWarning(UserWarning):
    """Words of a caption were replaced or left out. The message lists them."""


def raise_if_any(problem: str, names: list[str]) -> None:
    """Raise an `InputError` that states `problem` and lists `names`, unless `names` is empty."""
    if not names:
        return
    lines = [f"{problem}:", *names[:MAX_LISTED_NAMES]]
    if len(names) > MAX_LISTED_NAMES:
        lines.append(f"... and {len(names) - MAX_LISTED_NAMES} more")
    raise InputError("\n  ".join(lines))
