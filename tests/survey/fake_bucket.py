"""An in-memory replacement for the bucket methods of HfApi, with controlled interleaving."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from huggingface_hub import BucketFile
from huggingface_hub.errors import EntryNotFoundError

from survey.storage.mirror import Mirror


class FakeBucket:
    def __init__(self):
        self.files = {}
        self.upload_count = 0
        self.before_request = lambda: None

    def create_mirror(self, database):
        mirror = Mirror("lab/votes", database)
        mirror.api = self
        return mirror

    def bucket_info(self, bucket):
        return SimpleNamespace(private=True)

    def list_bucket_tree(self, bucket, recursive):
        self.before_request()
        return [BucketFile(type="file", path=name, size=1, xetHash="") for name in self.files]

    def download_bucket_files(self, bucket, files):
        self.before_request()
        for remote_file, path in files:
            if remote_file.path not in self.files:
                raise EntryNotFoundError(remote_file.path)
            path.write_bytes(self.files[remote_file.path])

    def batch_bucket_files(self, bucket, add=(), delete=()):
        self.before_request()
        for path, name in add:
            self.files[name] = path.read_bytes()
            self.upload_count += 1
        for name in delete:
            self.files.pop(name, None)

    def run_interleaved(self, operations, rng):
        """Run `operations` in threads, one bucket request at a time, in an order from `rng`."""
        paused_events = []
        yielded = threading.Semaphore(0)

        def pause_thread():
            resumed = threading.Event()
            paused_events.append(resumed)
            yielded.release()
            resumed.wait()

        self.before_request = pause_thread
        with ThreadPoolExecutor(len(operations)) as pool:
            futures = []
            for operation in operations:
                futures.append(pool.submit(operation))
                futures[-1].add_done_callback(lambda _: yielded.release())
                yielded.acquire()
            while paused_events:
                paused_events.pop(rng.randrange(len(paused_events))).set()
                yielded.acquire()
        self.before_request = lambda: None
        for future in futures:
            future.result()
