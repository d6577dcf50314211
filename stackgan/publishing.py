"""`python -m stackgan publish`: the models, or a whole Space, to a directory or to the Hub.

Only files with known suffixes are copied, so no database, run state or token is published.
"""

import glob
import shutil
import tempfile
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import HfApi, RepoUrl
from huggingface_hub.errors import HfHubHTTPError

from stackgan.errors import InputError
from stackgan.hub_requests import TransferRunner, run_with_retries
from stackgan.manifest import MANIFEST_FILENAME, MODEL_FILENAMES
from stackgan.model import Model
from stackgan.model_card import format_model_card
from stackgan.names import DISPLAY_NAMES

SOURCE_ROOT = Path(__file__).parent.parent  # the checkout, or site-packages
PACKAGE_NAMES = ("stackgan", "survey")
SOURCE_SUFFIXES = {".py", ".md", ".txt", ".css", ".html", ".js"}
TOP_LEVEL_FILENAMES = ("app.py", "requirements.txt", "LICENSE")
SPACE_TEMPLATE_DIRECTORY = Path(__file__).with_name("space_template")
SPACE_CHECKPOINT_DIRECTORY = "checkpoints"


def _list_space_sources() -> dict[Path, Path]:
    """Map each source file's path inside a Space to its path here."""
    sources = {}
    for name in TOP_LEVEL_FILENAMES:
        packaged_path = Path(__file__).with_name(name)  # where a wheel has it
        sources[Path(name)] = packaged_path if packaged_path.exists() else SOURCE_ROOT / name
    packaged_checkpoint_directory = Path(__file__).with_name("checkpoints")
    for package_name in PACKAGE_NAMES:
        for path in (SOURCE_ROOT / package_name).rglob("*"):
            if path in sources.values() or path.is_relative_to(packaged_checkpoint_directory):
                continue
            if path.suffix in SOURCE_SUFFIXES or path.parent == SPACE_TEMPLATE_DIRECTORY:
                sources[path.relative_to(SOURCE_ROOT)] = path
    return sources | {Path(path.name): path for path in SPACE_TEMPLATE_DIRECTORY.iterdir()}


def write_repository(models: Mapping[str, Model], directory: Path, is_space: bool) -> None:
    """Write `models` and their card to the empty `directory`, and with `is_space` the app too."""
    if directory.exists() and any(directory.iterdir()):
        raise InputError(f"{directory} is not empty. Name another directory.")
    checkpoint_directory = Path(SPACE_CHECKPOINT_DIRECTORY if is_space else "")
    sources = _list_space_sources() if is_space else {}
    for name, model in models.items():
        for filename in MANIFEST_FILENAME, *MODEL_FILENAMES:
            sources[checkpoint_directory / name / filename] = model.directory / filename
    for relative_path, source in sources.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, directory / relative_path)
    manifests = {name: model.manifest for name, model in models.items()}
    (directory / checkpoint_directory / "README.md").write_text(format_model_card(manifests))


def _create_repository(api: HfApi, repo_id: str, repo_type: str, is_private: bool) -> RepoUrl:
    """Create `repo_id` unless it exists. With `is_private`, verify that it is private."""
    try:
        url = api.create_repo(
            repo_id,
            repo_type=repo_type,
            private=is_private or None,  # False would override an organization's default
            exist_ok=True,
            space_sdk="docker" if repo_type == "space" else None,
        )
    except HfHubHTTPError as error:
        if repo_type == "space" and error.response.status_code == HTTPStatus.PAYMENT_REQUIRED:
            raise InputError(
                f"The Hub requires a paid plan to create the Docker Space {repo_id} (HTTP 402): "
                "PRO for a user, Team or Enterprise for an organization. To host it elsewhere, "
                "write its files with --dry-run DIRECTORY."
            ) from error
        raise
    if is_private:
        # create_repo ignores `private` for an existing repository.
        info = api.repo_info(url.repo_id, repo_type=repo_type)
        # Only a Space has `visibility`, which distinguishes protected from private.
        visibility = getattr(info, "visibility", None) or ("private" if info.private else "public")
        if visibility != "private":
            raise InputError(
                f"{url.repo_id} exists and is {visibility}, so nothing was uploaded. Make it "
                f"private in its settings, or omit --private to keep it {visibility}."
            )
    return url


def _is_published_path(remote_path: str, is_space: bool) -> bool:
    """Return whether an earlier `publish` may have written `remote_path`."""
    parts = remote_path.split("/")
    if is_space and parts[0] in PACKAGE_NAMES:
        return True
    prefix = [SPACE_CHECKPOINT_DIRECTORY] if is_space else []
    return any(
        parts == [*prefix, name, filename]
        for name in DISPLAY_NAMES
        for filename in (MANIFEST_FILENAME, *MODEL_FILENAMES)
    )


def upload_models(
    models: Mapping[str, Model], repo_id: str, is_space: bool, is_private: bool
) -> str:
    """Upload the files of `write_repository` to the Hub's `repo_id`, and return its URL.

    The commit also deletes the models and modules that are no longer among those files.
    """
    api = HfApi()
    repo_type = "space" if is_space else "model"
    transfers = TransferRunner()

    def upload_directory(directory: Path) -> RepoUrl:
        url = _create_repository(api, repo_id, repo_type, is_private)
        remote_paths = api.list_repo_files(url.repo_id, repo_type=repo_type)
        stale_patterns = [
            glob.escape(path)
            for path in remote_paths
            if _is_published_path(path, is_space) and not (directory / path).exists()
        ]
        upload = partial(
            api.upload_folder,
            repo_id=url.repo_id,
            repo_type=repo_type,
            folder_path=directory,
            delete_patterns=stale_patterns or None,
        )
        transfers.run_transfer(upload, sum(path.stat().st_size for path in directory.rglob("*")))
        return url

    with tempfile.TemporaryDirectory() as temp_directory:
        write_repository(models, Path(temp_directory), is_space)
        operation = partial(upload_directory, Path(temp_directory))
        return str(run_with_retries(operation, f"Could not upload to {repo_id}.", "write"))
