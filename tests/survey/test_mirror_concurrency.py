"""Concurrent writers of one bucket, and the sync loop, on an in-memory bucket."""

import random
import shutil
import threading

import pytest

from harness.processes import wait_until
from stackgan import hub_requests
from survey.analysis.study_votes import read_study_votes
from survey.models import ProlificIds
from survey.sessions import SessionService
from survey.storage import sync_loop
from survey.storage.engine import create_engine
from tests.survey.fake_bucket import FakeBucket
from tests.survey.helpers import (
    FIXTURES,
    TOKEN_A,
    cast_vote,
    count_votes,
    create_service,
    finish_session,
    make_token,
)


@pytest.fixture
def bucket(monkeypatch):
    monkeypatch.setattr(hub_requests, "BASE_RETRY_DELAY_SECONDS", 0)
    return FakeBucket()


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_uploads_keeps_every_vote_and_withdrawal(bucket, tmp_path, seed):
    origin = create_service(tmp_path / "origin.db")
    origin.start_session(TOKEN_A, "browser", ProlificIds("personal-pid"))
    withdrawal_code = origin.get_progress(TOKEN_A).withdrawal_code
    cast_vote(origin, TOKEN_A, 0)
    bucket.create_mirror(tmp_path / "origin.db").push()
    mirrors = []
    for index in range(3):
        path = shutil.copy(tmp_path / "origin.db", tmp_path / f"writer{index}.db")
        service = SessionService(create_engine(path), origin.study)
        finish_session(service, make_token(index))
        mirrors.append(bucket.create_mirror(path))
    service.withdraw_rater(withdrawal_code)

    bucket.run_interleaved([mirror.push for mirror in mirrors], random.Random(seed))

    bucket.create_mirror(tmp_path / "fetched.db").pull()
    tokens = [*map(make_token, range(3)), TOKEN_A]
    assert [count_votes(tmp_path / "fetched.db", token) for token in tokens] == [4, 4, 4, 0]
    mirrors[0].push(force=False)
    (snapshot,) = bucket.files.values()
    assert b"personal-pid" not in snapshot


def test_two_idle_apps_stop_uploading(bucket, tmp_path):
    service = create_service(tmp_path / "first.db")
    mirrors = [bucket.create_mirror(tmp_path / name) for name in ("first.db", "second.db")]
    for mirror in mirrors:
        mirror.push()
    finish_session(service, TOKEN_A)
    for mirror in mirrors * 3:
        mirror.push(force=False)
    assert bucket.upload_count == 3
    assert count_votes(tmp_path / "second.db", TOKEN_A) == 4


def test_idle_app_restores_a_bucket_overwritten_with_an_older_copy(bucket, tmp_path):
    service = create_service(tmp_path / "app.db")
    older_copy = (tmp_path / "app.db").read_bytes()
    finish_session(service, TOKEN_A)
    mirror = bucket.create_mirror(tmp_path / "app.db")
    mirror.push()
    bucket.files = {"survey.db": older_copy}
    mirror.push(force=False)
    bucket.create_mirror(tmp_path / "fetched.db").pull()
    assert count_votes(tmp_path / "fetched.db", TOKEN_A) == 4


def test_bucket_of_release_0_3_is_migrated_and_other_files_are_kept(bucket, tmp_path):
    bucket.files = {"survey.db": (FIXTURES / "format1.sqlite").read_bytes(), "survey-1.db": b""}
    bucket.create_mirror(tmp_path / "app.db").push()
    bucket.create_mirror(tmp_path / "fetched.db").pull()
    assert len(read_study_votes(tmp_path / "fetched.db").table) == 148
    assert "survey.db" not in bucket.files
    assert "survey-1.db" in bucket.files


def test_shutdown_does_not_wait_for_a_stalled_upload(bucket, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sync_loop, "SHUTDOWN_TIMEOUT_SECONDS", 0.1)
    service = create_service(tmp_path / "app.db")
    stall_ended = threading.Event()
    with sync_loop.SyncLoop(bucket.create_mirror(tmp_path / "app.db")):
        bucket.before_request = stall_ended.wait
        finish_session(service, TOKEN_A)
    assert "survey push" in caplog.text
    stall_ended.set()
    wait_until(lambda: bucket.upload_count == 2)
