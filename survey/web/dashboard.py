"""The researcher's live dashboard: its own server, on loopback, apart from the raters' app."""

import socket
import threading
import time
from contextlib import suppress

import jinja2
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from starlette.middleware.trustedhost import TrustedHostMiddleware

from stackgan.errors import InputError
from survey.admission import read_admission
from survey.analysis.analyze import analyze_votes
from survey.analysis.study_votes import build_study_votes, read_study_votes
from survey.models import IDLE_TIMEOUT_SECONDS, Study
from survey.monitoring import compute_overview
from survey.reporting.html import render_report
from survey.storage.engine import connect_read_only
lazy from survey.storage.mirror import Mirror

LOOPBACK_ADDRESS = "127.0.0.1"
REFRESH_SECONDS = 10

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("survey.web"), undefined=jinja2.StrictUndefined, autoescape=True
)
templates.globals.update(refresh_seconds=REFRESH_SECONDS, idle_minutes=IDLE_TIMEOUT_SECONDS // 60)


def create_dashboard(database: str, study: Study, mirror: Mirror | None = None) -> FastAPI:
    """Return the dashboard of `study` in `database`. Each refresh first pulls `mirror`, if any."""
    app = FastAPI(openapi_url=None)
    # Another site's page could otherwise read this one, by pointing its own name at loopback.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK_ADDRESS, "localhost"])
    mirror_lock = threading.Lock()
    report_lock = threading.Lock()  # matplotlib is not thread-safe

    @app.get("/")
    def get_overview() -> HTMLResponse:
        if mirror:
            with mirror_lock:
                mirror.pull()
        with connect_read_only(database) as connection:
            overview = compute_overview(build_study_votes(connection, study))
            admission = read_admission(connection, study)
        html = templates.get_template("dashboard.html").render(
            study=study, overview=overview, admission=admission, updated_at=time.strftime("%X")
        )
        return HTMLResponse(html)

    @app.get("/report")
    def get_report() -> HTMLResponse:
        votes = read_study_votes(database, study.name)
        with report_lock:
            return HTMLResponse(render_report(votes, analyze_votes(votes), database))

    @app.exception_handler(InputError)
    def show_error(request: Request, error: InputError) -> HTMLResponse:
        return HTMLResponse(templates.get_template("error.html").render(error=error), 503)

    return app


def serve_dashboard(database: str, study: Study, port: int, mirror: Mirror | None) -> None:
    """Serve `create_dashboard(database, study, mirror)` on `port` until interrupted."""
    config = uvicorn.Config(create_dashboard(database, study, mirror), log_level="warning")
    with socket.create_server((LOOPBACK_ADDRESS, port)) as listener, suppress(KeyboardInterrupt):
        url = f"http://{LOOPBACK_ADDRESS}:{listener.getsockname()[1]}"
        print(f"The dashboard of {study.name} is at {url} (Ctrl+C stops it)", flush=True)
        uvicorn.Server(config).run([listener])
