"""Opens a study for the app: its database, its mirror and its routes."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import sqlalchemy as sa
from starlette.routing import Route

from stackgan.errors import InputError
from survey.models import Study
from survey.sessions import SessionService
from survey.storage.engine import get_sqlite_path, open_server_engine
from survey.storage.studies import get_study
from survey.web.routes import ServerState, create_routes
lazy from survey.storage.mirror import Mirror
lazy from survey.storage.sync_loop import SyncLoop

type StudySource = str | Callable[[sa.Engine], Study]

logger = logging.getLogger(__name__)


class SurveyDisabledError(InputError):
    """The survey must not collect votes, but the rest of the app can run."""


def _restore_mirror(database: str, bucket: str | None) -> Mirror | None:
    """Merge the copy in `bucket` into `database`, and reject storage that would lose votes."""
    path = get_sqlite_path(database)
    if not bucket:
        if path and os.environ.get("SPACE_ID"):
            raise SurveyDisabledError(
                "A Space's disk is wiped at each restart, so votes would be lost. In the Space's "
                "settings, set `SURVEY_MIRROR` to a private bucket (`owner/name`) and the secret "
                "`HF_TOKEN` to a write token, or set the secret `SURVEY_DB` to a PostgreSQL URL."
            )
        return None
    if path is None:
        raise InputError("--mirror is for SQLite, and --db is a PostgreSQL URL. Omit one of them.")
    mirror = Mirror(bucket, path)
    mirror.create_bucket()
    mirror.pull()
    return mirror


def _log_failure(service_future: Future[SessionService]) -> None:
    if error := service_future.exception():
        logger.error("The default study could not be created: %s", error)


def open_survey(
    database: str,
    bucket: str | None,
    study: StudySource,
    exit_stack: ExitStack,
) -> list[Route]:
    """Return the HTTP routes of one study.

    Args:
        database: An SQLite path or a PostgreSQL URL.
        bucket: The Hub bucket that mirrors an SQLite `database`, if any.
        study: The name of an existing study, served without the demo. Or a factory, run in the
            background, for the study that is served beside the demo.
        exit_stack: Receives the shutdown callbacks.
    """
    mirror = _restore_mirror(database, bucket)
    path = get_sqlite_path(database)
    if isinstance(study, str) and path and not path.exists():
        raise InputError(f"There is no database {path}. Run `python -m survey create` first.")
    engine = exit_stack.enter_context(open_server_engine(database))
    is_synced_through = None
    if mirror:
        is_synced_through = exit_stack.enter_context(SyncLoop(mirror)).is_synced_through

    service_future: Future[SessionService] = Future()
    if isinstance(study, str):
        with engine.connect() as connection:
            stored_study = get_study(connection, study)
        service_future.set_result(SessionService(engine, stored_study))
    else:
        service_future = ThreadPoolExecutor(1).submit(
            lambda: SessionService(engine, study(engine), demo_visible=True)
        )
        service_future.add_done_callback(_log_failure)
    return create_routes(ServerState(service_future, is_synced_through))
