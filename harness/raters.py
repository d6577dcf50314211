"""Simulated raters: an HTTP client for the survey, and tables of random votes."""

import secrets
from typing import Any

import httpx
import numpy as np
import pandas as pd

from harness.processes import HTTP_CLIENT, wait_until
from survey.web.routes import ROUTE_PREFIX


class SimulatedRater:
    """Sends the requests of rater.js to the app at `url`. An error status raises."""

    def __init__(self, url: str, client: httpx.Client = HTTP_CLIENT) -> None:
        self.url = url
        self.client = client
        self.token = secrets.token_hex(32)
        self.withdrawal_code: str | None = None

    def post(self, endpoint: str, **fields: object) -> httpx.Response:
        body = {"token": self.token} | fields
        response = self.client.post(f"{self.url}{ROUTE_PREFIX}/{endpoint}", json=body)
        return response.raise_for_status()

    def get_progress(self) -> dict[str, Any]:
        return self.post("progress").json()

    def start_session(self, **link_parameters: str) -> dict[str, Any]:
        response = self.post("start", browser=secrets.token_hex(16), **link_parameters)
        progress = response.json()["progress"]
        self.withdrawal_code = self.withdrawal_code or progress.get("withdrawal_code")
        return progress

    def submit_vote(self, position: int, choice: str = "left") -> dict[str, Any]:
        fields = {"position": position, "choice": choice, "response_ms": 900}
        return self.post("vote", **fields, viewport=[800, 600]).json()

    def withdraw_votes(self) -> dict[str, Any]:
        return self.post("withdraw", withdrawal_code=self.withdrawal_code).json()

    def finish_session(self) -> dict[str, Any]:
        progress = self.start_session()
        while progress["stage"] == "trial":
            progress = self.submit_vote(progress["position"])
        return progress

    def wait_until_ready(self) -> None:
        wait_until(lambda: self.post("study").status_code == 200)

    def wait_until_saved(self) -> dict[str, Any]:
        wait_until(lambda: self.get_progress()["stage"] != "saving")
        return self.get_progress()


def simulate_votes(
    rater_count: int = 21,
    caption_count: int = 20,
    pairs_per_rater: int = 20,
    rate: float = 0.59,
    seed: int = 0,
) -> pd.DataFrame:
    """Return independent votes in which "iccr" beats "icr" with probability `rate`."""
    rng = np.random.default_rng(seed)
    vote_count = rater_count * pairs_per_rater
    iccr_is_left = rng.random(vote_count) < 0.5
    iccr_wins = rng.random(vote_count) < rate
    columns = {
        "rater": [f"sim{index // pairs_per_rater}" for index in range(vote_count)],
        "caption": [f"a bird, number {index % caption_count}" for index in range(vote_count)],
        "left": np.where(iccr_is_left, "iccr", "icr"),
        "right": np.where(iccr_is_left, "icr", "iccr"),
        "choice": np.where(iccr_is_left == iccr_wins, "left", "right"),
    }
    return pd.DataFrame(columns)
