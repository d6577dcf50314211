"""CUB's download, from a mock server on loopback."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from stackgan import InputError
from stackgan.data import download
from stackgan.data.dataset import read_dataset


@pytest.fixture
def server_root(cub, tmp_path, monkeypatch):
    """Serve both archives, and return the directory that holds them."""
    root = tmp_path / "server"
    images_archive = Path(shutil.make_archive(root / "images", "gztar", cub, "CUB_200_2011"))
    shutil.make_archive(tmp_path / "nested" / "birds" / "text", "zip", cub, "text")
    shutil.make_archive(root / "birds", "zip", tmp_path / "nested")
    checksum = hashlib.md5(images_archive.read_bytes()).hexdigest()
    monkeypatch.setattr(download, "IMAGES_MD5", checksum)
    monkeypatch.chdir(tmp_path)
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("STACKGAN_PHOTOS_URL", f"{url}/images.tar.gz")
        monkeypatch.setenv("STACKGAN_CAPTIONS_URL", f"{url}/birds.zip")
        yield root
        server.shutdown()


def test_default_directory_is_downloaded(server_root):
    assert len(read_dataset(Path("data"))) == 12


def test_failed_caption_download_keeps_images(server_root, cub):
    (server_root / "birds.zip").write_text("<html>Quota exceeded</html>")
    with pytest.raises(InputError, match=r"(?s)Could not download CUB's captions.*AttnGAN"):
        read_dataset(Path("data"))
    (server_root / "images.tar.gz").unlink()
    shutil.copytree(cub / "text", "data/text_c10")
    assert len(read_dataset(Path("data"))) == 12


def test_wrong_checksum_unpacks_nothing(server_root):
    (server_root / "images.tar.gz").write_bytes(b"corrupt")
    with pytest.raises(InputError, match="checksum"):
        read_dataset(Path("data"))
    assert [path.name for path in Path("data").iterdir()] == ["text"]
