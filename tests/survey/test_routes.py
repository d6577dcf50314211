"""The HTTP routes, without Gradio."""

from concurrent.futures import Future

import pytest
import sqlalchemy as sa
from starlette.applications import Starlette
from starlette.testclient import TestClient

from survey.web import routes
from survey.web.routes import ROUTE_PREFIX, ServerState, create_routes
from tests.survey.helpers import (
    COMPLETION_CODE,
    TOKEN_A,
    TOKEN_B,
    count_votes,
    create_service,
    make_token,
)

VOTE = {"token": TOKEN_A, "position": 0, "choice": "left", "response_ms": 5, "viewport": [1, 1]}


def create_client(service=None, error=None):
    service_future = Future()
    if service:
        service_future.set_result(service)
    elif error:
        service_future.set_exception(error)
    app = Starlette(routes=create_routes(ServerState(service_future)))
    return TestClient(app, base_url=f"http://testserver{ROUTE_PREFIX}")


def start_session(client, token):
    return client.post("/start", json={"token": token, "browser": "b" * 32})


@pytest.fixture
def client(tmp_path):
    return create_client(create_service(tmp_path / "survey.db", pairs=1))


def test_request_while_study_is_being_created_returns_202():
    assert create_client().post("/study", json={}).status_code == 202


def test_request_after_study_creation_failed_hides_the_reason():
    response = create_client(error=OSError("alphamodel")).post("/study", json={})
    assert response.status_code == 503
    assert "alphamodel" not in response.text


def test_completion_code_is_sent_only_after_the_last_vote(client):
    assert COMPLETION_CODE not in start_session(client, TOKEN_A).text
    assert client.post("/vote", json=VOTE).json()["code"] == COMPLETION_CODE


@pytest.mark.parametrize(
    "field", [{"choice": "up"}, {"token": "' OR 1=1"}, {"response_ms": -1}, {"position": 2**70}]
)
def test_invalid_vote_returns_422(client, field):
    response = client.post("/vote", json=VOTE | field)
    assert response.status_code == 422
    assert "not valid" in response.json()["error"]


@pytest.mark.parametrize("root_path", ["/survey", "/lab/study"])
@pytest.mark.parametrize("proxy_strips_root", [True, False])
def test_routes_work_under_a_root_path(tmp_path, root_path, proxy_strips_root):
    app = create_client(create_service(tmp_path / "survey.db")).app
    prefix = "" if proxy_strips_root else root_path
    response = TestClient(app, root_path=root_path).post(f"{prefix}{ROUTE_PREFIX}/study", json={})
    assert response.status_code == 200


def test_oversized_body_returns_413(client):
    assert client.post("/vote", json=VOTE | {"padding": " " * 5000}).status_code == 413


def test_starts_above_the_rate_limit_are_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "MAX_STARTS_PER_MINUTE", 2)
    client = create_client(create_service(tmp_path / "survey.db"))
    statuses = [start_session(client, make_token(index)).status_code for index in range(3)]
    assert statuses == [200, 200, 409]


def test_failed_write_returns_503_and_can_be_retried(database):
    service = create_service(database, pairs=1)
    client = create_client(service)
    for token in TOKEN_A, TOKEN_B:
        start_session(client, token)

    def fail_update(connection, cursor, statement, *_):
        if statement.startswith("UPDATE"):
            raise sa.exc.OperationalError(statement, None, OSError("disk full"))

    sa.event.listen(service.engine, "before_cursor_execute", fail_update)
    response = client.post("/vote", json=VOTE)
    sa.event.remove(service.engine, "before_cursor_execute", fail_update)
    assert response.status_code == 503
    assert "not saved" in response.json()["error"]
    assert count_votes(database, TOKEN_A) == 0
    assert client.post("/vote", json=VOTE).json()["stage"] == "done"


def test_resume_only_does_not_start_a_session(client):
    body = {"token": TOKEN_A, "browser": "b" * 32, "prolific_pid": "pid", "resume_only": True}
    assert client.post("/start", json=body).status_code == 409
    assert client.post("/progress", json=body).json()["stage"] == "consent"
