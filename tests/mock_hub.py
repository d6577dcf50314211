"""A loopback mock of the Hugging Face Hub endpoints that the project uses.

The real client talks to it. File contents go through the real Xet library, into a local store.
"""

import base64
import hashlib
import json
import re
import shutil
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hf_xet import XetFileInfo, XetSession

from harness.processes import run_python

TOKEN = "hf_mock_token"
STALL = "stall"  # a fault: accept the request and never respond


class MockHub(ThreadingHTTPServer):
    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), Handler)
        self.directory = directory
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.buckets = {}
        self.repos = {}
        self.repo_visibilities = {}
        self.default_visibility = "public"  # an organization's setting
        self.reject_requests = False
        self.faults = []
        self.stall_ended = threading.Event()
        self.upload_stores = []
        self.stores_by_hash = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def inject_fault(self, path_pattern, fault, count=1, headers=()):
        """Answer the next `count` requests that match `path_pattern` with a status, or STALL."""
        self.faults += [(path_pattern, fault, headers)] * count

    def server_close(self):
        self.stall_ended.set()
        super().server_close()

    def get_environment(self):
        return {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(self.directory / "home"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }

    def run_module(self, *args):
        """Run `python -m *args` against this Hub, and return its standard output."""
        process = run_python("-m", *args, env=self.get_environment())
        if process.returncode:
            raise RuntimeError(process.stderr)
        return process.stdout


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_reply(self, content, status=200, headers=()):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def dispatch_request(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path)
        for entry in self.server.faults:
            path_pattern, fault, headers = entry
            if re.search(path_pattern, path):
                self.server.faults.remove(entry)
                if fault == STALL:
                    return self.server.stall_ended.wait()
                return self.send_reply({"error": "injected fault"}, fault, headers)
        if self.server.reject_requests or self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.send_reply({"error": "forbidden"}, 403)
        if "/xet-" in path:
            return self.send_reply(
                {
                    "casUrl": f"local://{self.create_client_store(path)}",
                    "accessToken": "t",
                    "exp": 2**32,
                }
            )
        if match := re.fullmatch(r"(?:/api)?/buckets/([^/]+/[^/]+)/?([^/]*)/?(.*)", path):
            return self.handle_bucket(*match.groups(), body)
        if path == "/api/repos/create":
            payload = json.loads(body)
            name = f"{payload['organization']}/{payload['name']}"
            self.server.repos.setdefault(name, {})
            visibility = payload.get("visibility", self.server.default_visibility)
            self.server.repo_visibilities.setdefault(name, visibility)
            kind = "spaces/" if payload.get("type") == "space" else ""
            return self.send_reply({"url": (f"{self.server.url}/{kind}{name}")})
        if path == "/api/validate-yaml":
            return self.send_reply({})
        match = re.fullmatch(
            r"(?:/api/(?:models|spaces))?/([^/]+/[^/]+)/?([^/]*)/?[^/]*/?(.*)", path
        )
        if match and match[1] in self.server.repos:
            return self.handle_repo(*match.groups(), body)
        return self.send_reply({"error": f"no {path}"}, 404, {"X-Error-Code": "RepoNotFound"})

    do_GET = do_POST = do_HEAD = dispatch_request

    def handle_bucket(self, name, action, file, body):
        if self.command == "POST" and not action:
            exists = name in self.server.buckets
            self.server.buckets.setdefault(
                name, {"private": json.loads(body).get("visibility") == "private", "files": {}}
            )
            return self.send_reply(
                {"url": f"{self.server.url}/buckets/{name}"}, 409 if exists else 200
            )
        if name not in self.server.buckets:
            return self.send_reply({"error": "no such bucket"}, 404)
        bucket = self.server.buckets[name]
        if action == "batch":
            for entry in map(json.loads, body.splitlines()):
                if entry["type"] == "deleteFile":
                    bucket["files"].pop(entry["path"], None)
                    continue
                bucket["files"][entry["path"]] = {
                    "type": "file",
                    "path": entry["path"],
                    "xetHash": entry["xetHash"],
                    "size": self.commit_upload(entry["xetHash"]),
                }
            return self.send_reply({"success": True, "processed": 1, "succeeded": 1, "failed": []})
        if action == "tree":
            return self.send_reply(list(bucket["files"].values()))
        if action == "resolve":
            if (entry := bucket["files"].get(file)) is None:
                return self.send_reply({}, 404, {"X-Error-Code": "EntryNotFound"})
            refresh = f"{self.server.url}/api/buckets/{name}/xet-read-token/{entry['xetHash']}"
            return self.send_reply(
                b"",
                headers={
                    "X-Xet-Hash": entry["xetHash"],
                    "X-Xet-Refresh-Route": refresh,
                    "X-Linked-Size": entry["size"],
                },
            )
        info = {
            "createdAt": "2027-01-01T00:00:00.000Z",
            "size": 0,
            "totalFiles": len(bucket["files"]),
        }
        return self.send_reply({"id": name, "private": bucket["private"], **info})

    def copy_store(self, store):
        """Xet locks a local store while a process has it open, so each client gets a copy."""
        return shutil.copytree(
            store, tempfile.mkdtemp(dir=self.server.directory), dirs_exist_ok=True
        )

    def create_client_store(self, path):
        if "write" not in path:
            return self.copy_store(self.server.stores_by_hash[path.rpartition("/")[2]])
        self.server.upload_stores.append(tempfile.mkdtemp(dir=self.server.directory))
        return self.server.upload_stores[-1]

    def commit_upload(self, xet_hash):
        """Find the store that received `xet_hash`, and return the file's size."""
        for store in reversed(self.server.upload_stores):
            copy = self.copy_store(store)
            path = Path(copy, "download")
            with suppress(Exception):  # Xet's error type for a missing file is undocumented
                with XetSession().new_file_download_group(endpoint=f"local://{copy}") as group:
                    group.start_download_file(XetFileInfo(xet_hash), str(path))
                self.server.stores_by_hash[xet_hash] = self.copy_store(store)
                return path.stat().st_size
        raise LookupError(f"No upload has the hash {xet_hash}")

    def handle_repo(self, name, action, file, body):
        files = self.server.repos[name]
        commit = hashlib.sha1(repr(sorted(files)).encode()).hexdigest()
        if action == "preupload":
            modes = [
                {"path": f["path"], "uploadMode": "regular", "shouldIgnore": False}
                for f in json.loads(body)["files"]
            ]
            return self.send_reply({"files": modes})
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del files[line["value"]["path"]]
            return self.send_reply(
                {"commitUrl": f"{self.server.url}/{name}/commit/{commit}", "commitOid": commit}
            )
        if action == "resolve":
            return self.send_reply(
                files[file],
                headers={"ETag": hashlib.sha1(files[file]).hexdigest(), "X-Repo-Commit": commit},
            )
        if action == "tree":
            return self.send_reply(
                [
                    {"type": "file", "path": p, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                    for p, c in files.items()
                ]
            )
        visibility = self.server.repo_visibilities[name]
        info = {"id": name, "sha": commit, "private": visibility != "public"}
        if self.path.startswith("/api/spaces/"):
            info["visibility"] = visibility
        return self.send_reply(info | {"siblings": [{"rfilename": path} for path in files]})
