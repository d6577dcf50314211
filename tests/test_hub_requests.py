"""Retries and error messages for Hub requests."""

import pytest
from huggingface_hub import HfApi

from stackgan import InputError, hub_requests
from tests.mock_hub import TOKEN

BUCKET = "lab/votes"


@pytest.fixture
def create_bucket(hub, monkeypatch):
    monkeypatch.setattr(hub_requests, "BASE_RETRY_DELAY_SECONDS", 0)
    api = HfApi(endpoint=hub.url, token=TOKEN)
    return lambda: hub_requests.run_with_retries(
        lambda: api.create_bucket(BUCKET), "Failed.", "write"
    )


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_transient_status_is_retried(hub, create_bucket, status):
    hub.inject_fault("", status, count=2)
    create_bucket()
    assert BUCKET in hub.buckets


def test_persistent_outage_does_not_blame_the_token(hub, create_bucket):
    hub.inject_fault("", 503, count=hub_requests.MAX_ATTEMPTS)
    with pytest.raises(InputError, match="Hub is unavailable") as error:
        create_bucket()
    assert "HF_TOKEN" not in str(error.value)


def test_authorization_failure_is_not_retried(hub, create_bucket):
    hub.inject_fault("", 403)
    with pytest.raises(InputError, match="HF_TOKEN"):
        create_bucket()


@pytest.mark.parametrize("headers", [{"Retry-After": 42}, {"RateLimit": '"api";r=0;t=42'}])
def test_rate_limit_header_sets_the_delay(hub, create_bucket, monkeypatch, headers):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    hub.inject_fault("", 429, headers=headers)
    create_bucket()
    assert 42 in delays
