"""The download of CUB's images and captions."""

import hashlib
import http.client
import os
import shutil
import tarfile
import tempfile
import urllib.request
import zipfile
from pathlib import Path

from tqdm import tqdm

from stackgan.data.cub import CUB_DIRECTORY_NAME, find_caption_directory
from stackgan.errors import InputError

IMAGES_URL = "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz"
IMAGES_MD5 = "97eceeb196236b17998738112f37df78"
CAPTIONS_URL = (
    "https://drive.usercontent.google.com/download"
    "?id=1O_LtUP9sch09QH3s_EBAgLEctBQ5JBSJ&export=download&confirm=t"
)
DOWNLOAD_ERRORS = (
    OSError,
    ValueError,
    http.client.HTTPException,
    tarfile.TarError,
    zipfile.BadZipFile,
)


def format_expected_layout(root: Path) -> str:
    """Describe the files that the dataset directory `root` must contain."""
    return f"""Expected CUB:
  {root}/CUB_200_2011/images.txt, bounding_boxes.txt, images/, parts/
  {root}/text/001.Black_footed_Albatross/*.txt, ...   (or text_c10/)
    images:   {IMAGES_URL}
    captions: text.zip, inside the "birds" metadata archive that
              https://github.com/taoxugit/AttnGAN links to
or your own images, each beside a .txt file of captions,
or listed in metadata.csv or metadata.jsonl."""


def _download_file(url: str, path: Path) -> None:
    request = urllib.request.Request(url, headers={"User-Agent": "stackgan"})
    with (
        urllib.request.urlopen(request, timeout=30) as response,
        tqdm.wrapattr(response, "read", total=response.length, desc=path.name) as source,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(source, file)


def _download_images(root: Path, temp_directory: Path) -> None:
    archive_path = temp_directory / "CUB_200_2011.tgz"
    _download_file(os.environ.get("STACKGAN_PHOTOS_URL", IMAGES_URL), archive_path)
    with archive_path.open("rb") as file:
        checksum = hashlib.file_digest(file, "md5").hexdigest()
    if checksum != IMAGES_MD5:
        raise ValueError(f"the download's MD5 checksum is {checksum}, not {IMAGES_MD5}")
    with tarfile.open(archive_path) as archive:
        archive.extractall(temp_directory, filter="data")
    (temp_directory / CUB_DIRECTORY_NAME).rename(root / CUB_DIRECTORY_NAME)


def _download_captions(root: Path, temp_directory: Path) -> None:
    archive_path = temp_directory / "birds.zip"
    _download_file(os.environ.get("STACKGAN_CAPTIONS_URL", CAPTIONS_URL), archive_path)
    shutil.unpack_archive(archive_path, temp_directory)
    for nested_archive in list(temp_directory.rglob("text.zip")):
        shutil.unpack_archive(nested_archive, temp_directory)
    caption_directory = find_caption_directory(temp_directory)
    if caption_directory is None:
        raise ValueError("the archive has no text directory")
    caption_directory.rename(root / "text")


def download_missing(root: Path) -> None:
    """Download whichever of CUB's captions and images `root` lacks, each atomically."""
    downloads = {}
    if find_caption_directory(root) is None:
        downloads["captions"] = _download_captions
    if not (root / CUB_DIRECTORY_NAME).is_dir():
        downloads["images"] = _download_images
    messages = []
    for name, download in downloads.items():
        try:
            root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=root, prefix=".download-") as temp_directory:
                download(root, Path(temp_directory))
        except DOWNLOAD_ERRORS as error:
            messages.append(f"Could not download CUB's {name}: {error}.")
    if messages:
        raise InputError("\n".join([*messages, format_expected_layout(root)]))
