"""Timeouts, retries and error messages for requests to the Hugging Face Hub."""

import logging
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from typing import Literal

import httpx2
import huggingface_hub
import tenacity
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import parse_ratelimit_headers

from stackgan.errors import InputError

MAX_ATTEMPTS = 6
BASE_RETRY_DELAY_SECONDS = 1
MAX_RETRY_DELAY_SECONDS = 300  # the Hub's rate limit window
EXPECTED_BYTES_PER_SECOND = 500_000
COMMIT_TIMEOUT_FACTOR = 6  # the Hub responds to a commit only after it has written every file
TRANSIENT_STATUS_CODES = (408, 429)  # and every 5xx
AUTHORIZATION_STATUS_CODES = (401, 403)
# ValueError covers InputError and an invalid bucket or repository id.
PERMANENT_ERRORS = (ValueError, PermissionError, OfflineModeIsEnabled)
# Xet raises a plain ConnectionError, with the status only in its message.
XET_STATUS_PATTERN = re.compile(r"HTTP status \w+ error \((\d{3}) ")

type Access = Literal["read", "write"]

logger = logging.getLogger(__name__)


def _apply_timeout(request: httpx2.Request) -> None:
    # A hook, because some Hub calls override a client's default with timeout=None.
    timeout = huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
    if request.url.path.endswith("/commit/main"):
        timeout *= COMMIT_TIMEOUT_FACTOR
    request.extensions["timeout"] = httpx2.Timeout(timeout).as_dict()


@cache
def set_request_timeout() -> None:
    """Apply HF_HUB_DOWNLOAD_TIMEOUT (10 s) to every Hub request. Most have none by default."""
    request_hooks = [*huggingface_hub.get_session().event_hooks["request"], _apply_timeout]
    huggingface_hub.set_client_factory(
        partial(httpx2.Client, event_hooks={"request": request_hooks}, follow_redirects=True)
    )


class TransferRunner:
    """Runs file transfers under a deadline, because Xet's token requests have no timeout.

    A transfer that misses it is abandoned in a daemon thread, so it must be safe to finish late.
    """

    def __init__(self) -> None:
        self._consecutive_timeouts = 0

    def run_transfer(self, transfer: Callable[[], object], byte_count: int) -> None:
        """Run `transfer` of `byte_count` bytes, or raise TimeoutError.

        Each timeout doubles the next deadline, so a transfer on a slow link eventually completes.
        """
        timeout = 2.0 * huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT
        timeout += byte_count / EXPECTED_BYTES_PER_SECOND
        timeout *= 2**self._consecutive_timeouts
        future: Future[object] = Future()

        def run_in_thread() -> None:
            try:
                future.set_result(transfer())
            except Exception as error:
                future.set_exception(error)

        thread = threading.Thread(target=run_in_thread, daemon=True)
        thread.start()
        thread.join(timeout)
        if not future.done():
            self._consecutive_timeouts += 1
            raise TimeoutError(f"A transfer of {byte_count:,} bytes took over {timeout:.0f} s")
        self._consecutive_timeouts = 0
        future.result()


def get_status_code(error: BaseException) -> int | None:
    """Return the HTTP status that caused `error`, if any."""
    if isinstance(error, HfHubHTTPError):
        return error.response.status_code
    match = XET_STATUS_PATTERN.search(str(error))
    return int(match[1]) if match else None


def _is_transient(error: BaseException) -> bool:
    if status_code := get_status_code(error):
        return status_code >= 500 or status_code in TRANSIENT_STATUS_CODES
    # The HTTP and Xet libraries raise many types for network failures.
    return isinstance(error, Exception) and not isinstance(error, PERMANENT_ERRORS)


def _get_retry_delay(state: tenacity.RetryCallState) -> float:
    """Back off exponentially, or for as long as the response's rate limit headers require."""
    delay = BASE_RETRY_DELAY_SECONDS * 2 ** (state.attempt_number - 1)
    error = state.outcome and state.outcome.exception()
    if isinstance(error, HfHubHTTPError):
        rate_limit = parse_ratelimit_headers(error.response.headers)
        retry_after = error.response.headers.get("Retry-After", "")
        if rate_limit and rate_limit.remaining == 0:
            delay = max(delay, rate_limit.reset_in_seconds)
        elif retry_after.isdigit():
            delay = max(delay, int(retry_after))
    return min(delay, MAX_RETRY_DELAY_SECONDS)


def _log_retry(state: tenacity.RetryCallState) -> None:
    error = state.outcome and state.outcome.exception()
    logger.warning("A Hub request failed. Retrying in %s s. %r", state.upcoming_sleep, error)


def _get_hint(error: Exception, access: Access) -> str:
    if _is_transient(error):
        return "The Hub is unavailable or unreachable. Try again later."
    if get_status_code(error) in AUTHORIZATION_STATUS_CODES:
        return f"Does HF_TOKEN give {access} access to it? Or run `hf auth login`."
    return "Check its name, and that HF_TOKEN is set."


def _run_attempt[T](operation: Callable[[], T]) -> T:
    try:
        return operation()
    except LocalEntryNotFoundError as error:
        # A download reports any failed request as a cache miss. The cause has the status.
        raise error.__cause__ or error from None


def run_with_retries[T](operation: Callable[[], T], failure_message: str, access: Access) -> T:
    """Run the idempotent `operation` with request timeouts, retrying transient failures.

    Args:
        failure_message: The first sentence of the error.
        access: The permission that `operation` needs, for the error's hint.

    Raises:
        InputError: The failure is permanent, or persisted for MAX_ATTEMPTS attempts.
    """
    set_request_timeout()
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_transient),
        wait=_get_retry_delay,
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        before_sleep=_log_retry,
        reraise=True,
    )
    try:
        return retrying(_run_attempt, operation)
    except InputError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{failure_message} {_get_hint(error, access)} ({reason})") from error
