"""The `--weight` option, which `train.py` and `experiment` share."""

import argparse
import math
from contextlib import suppress


def _parse_weight(text: str) -> tuple[str, float]:
    """Parse `text` of the form TERM=VALUE."""
    key, _, value = text.partition("=")
    with suppress(ValueError):
        if math.isfinite(float(value)):
            return key, float(value)
    raise argparse.ArgumentTypeError(f"expected TERM=NUMBER, as in G/gen=0.01, not {text}")


def add_weight_argument(parser: argparse.ArgumentParser) -> None:
    """Add the option to `parser`. Its value is a list of (term, weight)."""
    parser.add_argument(
        "--weight",
        type=_parse_weight,
        action="append",
        default=[],
        metavar="TERM=VALUE",
        help="set a term's weight, as in G/gen=0.01; repeatable",
    )
