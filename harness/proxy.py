"""A loopback TCP proxy that adds latency to a local server, and can drop its connections."""

import queue
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa


class DelayingProxy(socketserver.ThreadingTCPServer):
    """Forwards to the `upstream` (host, port), adding `round_trip_seconds` of latency."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, upstream: tuple[str, int], round_trip_seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.upstream = upstream
        self.one_way_seconds = round_trip_seconds / 2
        self.dropped_at = 0.0

    def drop_connections(self) -> None:
        """Silently discard all further data on the open connections, without closing them."""
        self.dropped_at = time.monotonic()


class ProxyHandler(socketserver.BaseRequestHandler):
    server: DelayingProxy

    def _forward(self, source: socket.socket, target: socket.socket) -> None:
        chunks: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

        def receive_chunks() -> None:
            with suppress(OSError):
                while chunk := source.recv(65536):
                    chunks.put((time.monotonic() + self.server.one_way_seconds, chunk))
            chunks.put((0, b""))

        threading.Thread(target=receive_chunks, daemon=True).start()
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for due_at, chunk in iter(chunks.get, (0, b"")):
                time.sleep(max(due_at - time.monotonic(), 0))
                if self.opened_at > self.server.dropped_at:
                    target.sendall(chunk)
            if self.opened_at > self.server.dropped_at:
                target.shutdown(socket.SHUT_WR)

    def handle(self) -> None:
        self.opened_at = time.monotonic()
        with socket.create_connection(self.server.upstream) as upstream:
            threading.Thread(
                target=self._forward, args=(self.request, upstream), daemon=True
            ).start()
            self._forward(upstream, self.request)


@contextmanager
def proxy_database(url: str, round_trip_seconds: float = 0) -> Iterator[tuple[str, DelayingProxy]]:
    """Yield the URL of a proxy to the PostgreSQL `url`, and the proxy."""
    parsed_url = sa.make_url(url)
    upstream = parsed_url.host or "127.0.0.1", parsed_url.port or 5432
    with DelayingProxy(upstream, round_trip_seconds) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        proxy_url = parsed_url.set(host="127.0.0.1", port=proxy.server_address[1])
        try:
            yield proxy_url.render_as_string(hide_password=False), proxy
        finally:
            proxy.shutdown()
