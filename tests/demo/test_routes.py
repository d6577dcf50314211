"""The page's route: validation, cancellation and limits."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness.processes import HTTP_CLIENT
from stackgan.captions import CaptionReader
from stackgan.demo import scheduler
from stackgan.demo.rendering import render_images
from stackgan.demo.routes import IMAGES_PATH
from stackgan.demo.schemas import ImagesRequest
from stackgan.loading import load, load_models
from stackgan.tokenizer import Vocabulary
from tests.demo.support import CUSTOM_NAME

BODY = {
    "page_id": "page",
    "sequence": 1,
    "caption": "a red bird",
    "models": ["icr"],
    "seed": 0,
    "truncation": 1,
}


def make_request(**overrides):
    return ImagesRequest(**BODY | overrides)


def add_generation_hook(model, hook):
    model.generators[0].register_forward_pre_hook(lambda *_: hook())


def run_while_blocked(model, requests):
    """Submit all `requests` before the executor can start one, and return their statuses."""

    async def run_requests():
        with ThreadPoolExecutor(1) as executor:
            start_event = Event()
            executor.submit(start_event.wait)
            request_scheduler = scheduler.RequestScheduler({"icr": model}, executor)
            tasks = [asyncio.create_task(request_scheduler.run_request(r)) for r in requests]
            for _ in range(3):  # each task submits its request, then cancellations propagate
                await asyncio.sleep(0)
            start_event.set()
            return [response.status for response in await asyncio.gather(*tasks)]

    with ThreadPoolExecutor(1) as loop_thread:  # Playwright's event loop owns the main thread
        return loop_thread.submit(asyncio.run, run_requests()).result()


@pytest.mark.parametrize(
    "overrides",
    [
        {"seed": 2**32},  # the smallest seed of a study
        {"seed": -1},
        {"seed": None},
        {"truncation": 2},
        {"noise_count": 5},
        {"models": ["missing"]},
        {"caption": "red " * 101},
        {"blend": {"caption": "", "weight": 0.5}},
    ],
)
def test_invalid_request_is_refused_with_a_message(app, overrides):
    response = HTTP_CLIENT.post(app.url + IMAGES_PATH, json=BODY | overrides)
    assert response.status_code == 422
    assert response.json()["message"]


def test_oversized_body_is_refused(app):
    response = HTTP_CLIENT.post(app.url + IMAGES_PATH, json=BODY | {"caption": "a" * 70_000})
    assert response.status_code == 413


def test_replaced_request_generates_nothing():
    model, calls = load("icr"), []
    add_generation_hook(model, lambda: calls.append(None))
    requests = [make_request(sequence=number, seed=number) for number in (1, 3, 2)]
    requests.append(make_request(page_id="other"))
    assert run_while_blocked(model, requests) == ["replaced", "ok", "replaced", "ok"]
    assert len(calls) == 2


def test_request_over_the_pending_limit_is_refused(monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_PENDING_REQUESTS", 1)
    requests = [make_request(page_id="first"), make_request(page_id="second")]
    assert run_while_blocked(load("icr"), requests) == ["ok", "busy"]


def test_cancelled_request_stops_between_images():
    model, cancel_event = load("icr"), Event()
    add_generation_hook(model, cancel_event.set)
    response = render_images({"icr": model}, make_request(noise_count=4), cancel_event)
    assert response.status == "replaced"


def test_notice_names_the_model_whose_vocabulary_lacks_a_word():
    models = {"icr": load("icr"), "mine": load("icr")}
    models["mine"].caption_reader = CaptionReader(Vocabulary(["a", "bird"]))
    response = render_images(models, make_request(models=list(models)), Event())
    assert [notice.text for notice in response.notices] == ["a bird (mine)"]


def test_every_finished_model_is_loaded(checkpoint_directory):
    assert list(load_models(checkpoint_directory)) == ["none", "icr", "iccr", CUSTOM_NAME]
    assert list(load_models(checkpoint_directory, ["icr", "missing"])) == ["icr"]
