"""The demo: its page, the route that generates the page's images, and the `/generate` endpoint."""

from pathlib import Path

STATIC_DIRECTORY = Path(__file__).with_name("static")
CSS_PATH = STATIC_DIRECTORY / "demo.css"
