"""The rater's HTTP routes. They bypass Gradio's queue, so the demo cannot delay them."""

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import SQLAlchemyError
from starlette.routing import Route

from stackgan.errors import InputError
from survey.models import ProlificIds, Vote
from survey.progress import DoneProgress, Progress, SavingProgress, WithdrawnProgress
from survey.sessions import ConflictError, SessionService
from survey.web.schemas import (
    ErrorResponse,
    PairRequest,
    StartRequest,
    StartResponse,
    StudyResponse,
    TokenRequest,
    VoteRequest,
    WithdrawalRequest,
)

# Under Gradio's own prefix, so that the routes work with every root path that Gradio's do.
ROUTE_PREFIX = "/gradio_api/survey"
MAX_BODY_BYTES = 4096
MAX_STARTS_PER_MINUTE = 3000

logger = logging.getLogger(__name__)
router = APIRouter(prefix=ROUTE_PREFIX)


@dataclass
class ServerState:
    """State shared by all requests.

    Attributes:
        service_future: Resolves once the study's images exist.
        is_synced_through: With a mirror, whether it has every commit made before a
            `time.monotonic()` value.
        ended_at: When each (token, final stage) was first observed.
        start_times: The times of the latest session starts, for rate limiting.
    """

    service_future: Future[SessionService]
    is_synced_through: Callable[[float], bool] | None = None
    ended_at: dict[tuple[str, str], float] = field(default_factory=dict)
    start_times: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_STARTS_PER_MINUTE))

    def hide_until_replicated(self, token: str, progress: Progress) -> Progress:
        """Withhold a completion code or a withdrawal's confirmation until it is durable."""
        if self.is_synced_through and isinstance(progress, DoneProgress | WithdrawnProgress):
            ended_at = self.ended_at.setdefault((token, progress.stage), time.monotonic())
            if not self.is_synced_through(ended_at):
                return SavingProgress()
        return progress

    def enforce_start_rate_limit(self) -> None:
        """Record a session start, or raise ConflictError above MAX_STARTS_PER_MINUTE."""
        now = time.monotonic()
        if len(self.start_times) == self.start_times.maxlen and now - self.start_times[0] < 60:
            raise ConflictError(
                "Too many people are starting at once. Please try again in a minute."
            )
        self.start_times.append(now)


async def get_state(request: Request) -> ServerState:
    return request.app.state.server


StateDep = Annotated[ServerState, Depends(get_state)]


async def get_service(state: StateDep) -> SessionService:
    if not state.service_future.done():
        raise HTTPException(202, "The pictures are being prepared.")  # the page polls on 202
    if state.service_future.exception():
        raise HTTPException(503, "The study could not be opened. Please tell the researcher.")
    return state.service_future.result()


ServiceDep = Annotated[SessionService, Depends(get_service)]


@router.post("/study")
async def get_study(service: ServiceDep) -> StudyResponse:
    return StudyResponse(
        key=f"{service.study.id:x}",
        participant_parameter=service.design.participant_parameter,
        keep_ids_for_payment=service.design.keep_ids_for_payment,
    )


@router.post("/progress")
def get_progress(body: TokenRequest, service: ServiceDep, state: StateDep) -> Progress:
    return state.hide_until_replicated(body.token, service.get_progress(body.token))


@router.post("/start")
def start_session(body: StartRequest, service: ServiceDep, state: StateDep) -> StartResponse:
    state.enforce_start_rate_limit()
    prolific = None
    if participant_id := body.prolific_pid.strip():
        prolific = ProlificIds(participant_id, body.study_id, body.session_id)
    if not body.resume_only:
        token = service.start_session(body.token, body.browser, prolific)
    elif existing_token := service.find_session(body.token, prolific):
        token = existing_token
    else:
        raise ConflictError("No session was started with this link.")
    progress = state.hide_until_replicated(token, service.get_progress(token))
    return StartResponse(token=token, progress=progress)


@router.post("/pair")
def get_pair(body: PairRequest, service: ServiceDep) -> Response:
    png_bytes = service.get_pair_images(body.token, body.position)
    return Response(png_bytes, media_type="application/octet-stream")


@router.post("/vote")
def submit_vote(body: VoteRequest, service: ServiceDep, state: StateDep) -> Progress:
    vote = Vote(body.position, body.choice, body.response_ms, body.viewport)
    return state.hide_until_replicated(body.token, service.submit_vote(body.token, vote))


@router.post("/withdraw")
def withdraw_rater(body: WithdrawalRequest, service: ServiceDep, state: StateDep) -> Progress:
    token = service.withdraw_rater(body.withdrawal_code)
    return state.hide_until_replicated(token, WithdrawnProgress())


async def handle_error(request: Request, error: Exception) -> Response:
    """Translate `error` into a status code and a message for the rater."""
    match error:
        case HTTPException():
            status_code, message = error.status_code, error.detail
        case RequestValidationError():
            status_code = 422
            message = "That request is not valid. Please check your link and reload."
        case ConflictError():
            status_code, message = 409, str(error)
        case _:
            logger.error("The survey's database failed", exc_info=error)
            status_code, message = 503, "That was not saved. Please try again."
    return JSONResponse(ErrorResponse(error=message).model_dump(), status_code)


def create_routes(state: ServerState) -> list[Route]:
    """Return the routes to add to Gradio's app, backed by `state`."""
    api = FastAPI(openapi_url=None, max_body_size=MAX_BODY_BYTES)
    api.state.server = state
    api.include_router(router)
    for error_type in (
        HTTPException,
        RequestValidationError,
        ConflictError,
        SQLAlchemyError,
        InputError,
    ):
        api.add_exception_handler(error_type, handle_error)
    # Not a Mount, which fails to match when a proxy strips the root path from requests.
    return [Route(ROUTE_PREFIX + "/{endpoint}", api, methods=["POST"])]
