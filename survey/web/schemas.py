"""Request and response bodies. rater.js uses the same field names."""

from typing import Annotated

from pydantic import BaseModel, Field

from survey.models import Choice
from survey.progress import Progress

HexToken = Annotated[str, Field(pattern=r"^([0-9a-f]{32}){1,2}$")]  # 32 digits in release 0.3.0
LinkParameter = Annotated[str, Field(max_length=100, pattern=r"^[^\x00-\x1f]*$")]
PixelCount = Annotated[int, Field(ge=0, le=100_000)]


class TokenRequest(BaseModel):
    token: HexToken


class StartRequest(TokenRequest):
    browser: HexToken
    prolific_pid: LinkParameter = ""
    study_id: LinkParameter = ""
    session_id: LinkParameter = ""
    resume_only: bool = False  # sent without consent, so it must not start a session


class PairRequest(TokenRequest):
    position: int = Field(ge=-1, le=100_000)


class VoteRequest(PairRequest):
    choice: Choice
    response_ms: int = Field(ge=0, lt=2**31)
    viewport: tuple[PixelCount, PixelCount]


class WithdrawalRequest(BaseModel):
    withdrawal_code: str = Field(max_length=100)


class StudyResponse(BaseModel):
    """`key` namespaces the browser's storage without revealing the study's name."""

    key: str
    participant_parameter: str
    keep_ids_for_payment: bool


class StartResponse(BaseModel):
    """`token` differs from the request's when a Prolific link resumes an earlier session."""

    token: str
    progress: Progress


class ErrorResponse(BaseModel):
    """`error` is shown to the rater."""

    error: str
