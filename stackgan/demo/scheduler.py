"""Queues the page's requests for the generation thread, and cancels those that are replaced."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from threading import Event

from stackgan.demo.rendering import render_images
from stackgan.demo.schemas import DemoResponse, ImagesRequest, NoImagesResponse
from stackgan.model import Model

MAX_PENDING_REQUESTS = 200


@dataclass(frozen=True)
class _Job:
    sequence: int
    future: asyncio.Future[DemoResponse]
    cancel_event: Event


class RequestScheduler:
    """Runs requests for `models` on `executor`, with at most one pending for each page.

    It must be used from a single event loop.
    """

    def __init__(self, models: Mapping[str, Model], executor: Executor) -> None:
        self.models = models
        self.executor = executor
        self._jobs: dict[str, _Job] = {}

    async def run_request(self, request: ImagesRequest) -> DemoResponse:
        """Cancel the earlier request from the page of `request`, and return the response."""
        if previous := self._jobs.get(request.page_id):
            if previous.sequence > request.sequence:
                return NoImagesResponse(status="replaced")
            previous.cancel_event.set()
            previous.future.cancel()
        elif len(self._jobs) >= MAX_PENDING_REQUESTS:
            return NoImagesResponse(status="busy", message="The server is busy.")
        cancel_event = Event()
        future = asyncio.get_running_loop().run_in_executor(
            self.executor, render_images, self.models, request, cancel_event
        )
        job = self._jobs[request.page_id] = _Job(request.sequence, future, cancel_event)
        try:
            await asyncio.wait([future])
        finally:
            if self._jobs.get(request.page_id) is job:
                del self._jobs[request.page_id]
        return NoImagesResponse(status="replaced") if future.cancelled() else future.result()
