"""Withdrawal codes: the secret that authorizes deleting one rater's votes.

The session token cannot serve, because it stays in a browser that the next person may use.
"""

import hmac
import unicodedata
from collections.abc import Mapping

CODE_DIGIT_COUNT = 12
LEGACY_TOKEN_LENGTH = 32  # the page of release 0.3.0 made these, and showed no withdrawal code


def derive_withdrawal_code(rater_id: int, token: str) -> str:
    """Return the digits of the code. The browser lacks `rater_id`, and exports lack `token`."""
    digest = hmac.digest(token.encode(), str(rater_id).encode(), "sha256")
    return str(int.from_bytes(digest) % 10**CODE_DIGIT_COUNT).zfill(CODE_DIGIT_COUNT)


def find_rater_by_code(tokens: Mapping[int, str], code: str) -> int | None:
    """Return the rater id in `tokens` whose withdrawal code is `code`, ignoring separators."""
    digits = "".join(str(unicodedata.decimal(digit)) for digit in code if digit.isdecimal())
    for rater_id, token in tokens.items():
        if hmac.compare_digest(digits, derive_withdrawal_code(rater_id, token)):
            return rater_id
    return None


def is_legacy_token(token: str) -> bool:
    """Return whether the session `token` started before raters were shown a withdrawal code."""
    return len(token) == LEGACY_TOKEN_LENGTH
