"""The app's launch time, its latency when idle and under load, and its memory over time."""

import argparse
import itertools
import os
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from gradio_client import Client
from playwright.sync_api import Page

import stackgan
from benchmarks.common import format_percentiles, median_seconds, print_result
from harness.browser import launch_chromium
from harness.processes import HTTP_CLIENT, AppProcess, run_python
from harness.raters import SimulatedRater
from stackgan.data.caption_files import read_caption_file
from stackgan.demo.page import DEFAULT_TRUNCATION
from stackgan.demo.routes import IMAGES_PATH
from stackgan.demo.schemas import ImagesRequest
from stackgan.names import COMPARED_NAMES
from stackgan.runtime import limit_torch_threads
from survey.design import DEFAULT_CAPTIONS_PATH

CAPTIONS = read_caption_file(DEFAULT_CAPTIONS_PATH)
# Resolves to the seconds from `startedAt` to the first frame with `isReady()` and decoded images.
MEASURE_PAINT_JS = """async (startedAt, isReady, imageSelector) => {
  await new Promise((resolve) => {
    const check = () => isReady() && resolve(observer.disconnect());
    const observer = new MutationObserver(check);
    observer.observe(document.body, {attributes: true, childList: true, subtree: true});
    check();
  });
  await Promise.all([...document.querySelectorAll(imageSelector)].map((image) => image.decode()));
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return (performance.now() - startedAt) / 1000;
}"""
# Types the caption's last characters at 10 per second, and times the last one.
TYPE_CAPTION_JS = f"""async (caption) => {{
  const textbox = document.querySelector('[name=caption]');
  let startedAt;
  for (let length = caption.length - 8; length <= caption.length; length++) {{
    await new Promise((resolve) => setTimeout(resolve, 100));
    startedAt = performance.now();
    textbox.value = caption.slice(0, length);
    textbox.dispatchEvent(new Event('input', {{bubbles: true}}));
  }}
  const isReady = () => document.querySelector('#birds').ariaBusy === 'false';
  return ({MEASURE_PAINT_JS})(startedAt, isReady, '#birds img');
}}"""
CLICK_IMAGE_JS = f"""() => {{
  const counter = document.querySelector('#rater .count');
  const previousText = counter.textContent;
  const startedAt = performance.now();
  document.querySelector('[data-choice=left]').click();
  return ({MEASURE_PAINT_JS})(startedAt, () => counter.textContent !== previousText, '.pair img');
}}"""


class DemoClient:
    """Calls the demo at `url`, each time as a new visitor with a new seed."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.gradio_client = Client(
            url, verbose=False, analytics_enabled=False, download_files=False
        )
        self.seeds = itertools.count()

    def render_page(self) -> None:
        seed = next(self.seeds)
        request = ImagesRequest(
            page_id=str(seed),
            sequence=0,
            caption=CAPTIONS[seed % len(CAPTIONS)],
            models=list(COMPARED_NAMES),
            seed=seed,
            truncation=DEFAULT_TRUNCATION,
        )
        HTTP_CLIENT.post(self.url + IMAGES_PATH, json=request.model_dump()).raise_for_status()

    def generate_images(self) -> None:
        seed = next(self.seeds)
        caption = CAPTIONS[seed % len(CAPTIONS)]
        for image in self.gradio_client.predict(caption, seed, api_name="/generate"):
            HTTP_CLIENT.get(image["url"]).raise_for_status()


def measure_typing_latency(page: Page) -> None:
    """Time keystrokes in `page`, alternating with `generate` so that both see the same load."""
    limit_torch_threads()  # as in the server
    model = stackgan.load()
    latencies, generate_seconds = [], []
    for caption in CAPTIONS[:40]:
        latencies.append(page.evaluate(TYPE_CAPTION_JS, caption))
        page.wait_for_timeout(200)
        generate_seconds.append(median_seconds(partial(model.generate, caption), 1))
    model_ms = 1000 * statistics.median(generate_seconds)
    print_result("One model's generate", f"{model_ms:.0f} ms")
    print_result("Keystroke budget: 2.5 x that + 60 ms", f"{2.5 * model_ms + 60:.0f} ms")
    print_result("Last keystroke to both images painted", format_percentiles(latencies))


def measure_browser_latency(url: str) -> None:
    with launch_chromium() as browser:
        page = browser.new_page()
        page.goto(url)
        page.wait_for_selector("#birds img")
        measure_typing_latency(page)
        page.get_by_role("tab", name="Survey").click()
        page.get_by_role("button", name="I agree").click()
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Left picture").click()
        page.get_by_role("button", name="Show the pairs").click()
        latencies = []
        for _ in range(19):
            page.wait_for_selector("[data-choice=left][aria-disabled=false]")
            latencies.append(page.evaluate(CLICK_IMAGE_JS))
        print_result("Click to next pair painted", format_percentiles(latencies))


def measure_vote_latency(url: str) -> str:
    latencies = []
    for _ in range(3):
        rater = SimulatedRater(url)
        rater.start_session()
        for position in range(20):
            time.sleep(0.03)
            started_at = time.perf_counter()
            rater.submit_vote(position)
            latencies.append(time.perf_counter() - started_at)
    return format_percentiles(latencies)


def measure_vote_latency_under_load(url: str, demo: DemoClient, visitor_count: int) -> str:
    stop_event = threading.Event()

    def render_until_stopped() -> None:
        while not stop_event.is_set():
            demo.render_page()

    with ThreadPoolExecutor(visitor_count) as pool:
        futures = [pool.submit(render_until_stopped) for _ in range(visitor_count)]
        try:
            result = measure_vote_latency(url)
        finally:
            stop_event.set()
        for future in futures:
            future.result()
    return result


def measure_memory(
    app: AppProcess, demo: DemoClient, cache_directory: Path, request_count: int
) -> None:
    with ThreadPoolExecutor(4) as pool:
        for batch_number in range(1, request_count // 1000 + 1):
            send_request = demo.generate_images if batch_number % 2 else demo.render_page
            started_at = time.perf_counter()
            for future in [pool.submit(send_request) for _ in range(1000)]:
                future.result()
            seconds = time.perf_counter() - started_at
            megabytes = psutil.Process(app.process.pid).memory_info().rss / 1e6
            entry_count = len(list(cache_directory.rglob("*")))
            print_result(
                f"1,000 x {send_request.__name__}, 4 at once ({batch_number},000 in all)",
                f"{seconds:.1f} s; {megabytes:.0f} MB, {entry_count} cache entries",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000, help="for the memory test")
    args = parser.parse_args()
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # Client ignores its argument otherwise
    import_seconds = median_seconds(lambda: run_python("-c", "import torch, gradio"), 2)
    with tempfile.TemporaryDirectory() as directory:
        cache_directory = Path(directory, "cache")
        env = {"GRADIO_TEMP_DIR": str(cache_directory)}
        started_at = time.perf_counter()
        with AppProcess("--db", Path(directory, "survey.db"), env=env) as app:
            launch_seconds = time.perf_counter() - started_at
            print_result(
                "Launch to first page", f"{launch_seconds:.1f} s (imports: {import_seconds:.1f} s)"
            )
            SimulatedRater(app.url).wait_until_ready()
            measure_browser_latency(app.url)
            demo = DemoClient(app.url)
            route_seconds = median_seconds(demo.render_page, 30)
            print_result("The page's route, 2 models", f"{1000 * route_seconds:.0f} ms")
            generate_seconds = median_seconds(demo.generate_images, 30)
            print_result("/generate, with both downloads", f"{1000 * generate_seconds:.0f} ms")
            print_result("A vote, server idle", measure_vote_latency(app.url))
            loaded_latency = measure_vote_latency_under_load(app.url, demo, visitor_count=20)
            print_result("A vote, with 20 visitors typing", loaded_latency)
            measure_memory(app, demo, cache_directory, args.requests)


if __name__ == "__main__":
    main()
