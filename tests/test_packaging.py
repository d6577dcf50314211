"""What each entry point imports, and what the wheel contains."""

import zipfile

import pytest
from huggingface_hub import RepoCard

from harness.processes import ROOT, run_python
from stackgan.loading import load_models
from stackgan.publishing import SPACE_TEMPLATE_DIRECTORY, write_repository


@pytest.mark.parametrize(
    ("code", "forbidden_modules"),
    [
        (
            "import stackgan; stackgan.load('icr').generate('red')",
            {"stackgan.training", "timm", "gradio", "survey"},
        ),
        ("import survey.__main__, survey.sessions, survey.stimuli", {"torch", "gradio"}),
    ],
)
def test_entry_point_avoids_heavy_imports(code, forbidden_modules):
    loaded_modules = set(
        run_python("-c", f"{code}; import sys; print(*sys.modules)").stdout.split()
    )
    assert "stackgan" in loaded_modules
    assert not loaded_modules & forbidden_modules


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """The extracted wheel."""
    directory = tmp_path_factory.mktemp("wheel")
    result = run_python("-m", "hatchling", "build", "-t", "wheel", "-d", directory)
    assert result.returncode == 0, result.stderr
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        wheel.extractall(directory / "site")
    return directory / "site"


def read_files(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    }


def test_wheel_has_every_package_file_and_generates(site_directory):
    for package in "stackgan", "survey":
        for path in (ROOT / package).rglob("*.*"):
            if path.suffix != ".pyc":
                assert (site_directory / path.relative_to(ROOT)).exists(), path
    code = "import stackgan; model = stackgan.load(); model.generate('red'); print(model.directory)"
    result = run_python("-c", code, cwd=site_directory)
    assert result.stdout.strip() == str(site_directory / "stackgan/checkpoints/iccr")


def test_space_has_every_package_file_from_a_checkout_and_a_wheel(site_directory, tmp_path):
    write_repository(load_models(), tmp_path / "checkout", is_space=True)
    files = read_files(tmp_path / "checkout")
    for package in "stackgan", "survey":
        assert (
            read_files(tmp_path / "checkout" / package).keys() == read_files(ROOT / package).keys()
        )
    arguments = ["publish", "--space", "--dry-run", tmp_path / "wheel"]
    result = run_python("-m", "stackgan", *arguments, cwd=site_directory)
    assert result.returncode == 0, result.stderr
    assert read_files(tmp_path / "wheel") == files


def test_space_dockerfile_matches_the_project_and_the_card():
    dockerfile = (SPACE_TEMPLATE_DIRECTORY / "Dockerfile").read_text()
    card = RepoCard.load(SPACE_TEMPLATE_DIRECTORY / "README.md").data
    python_version = (ROOT / ".python-version").read_text().strip()
    assert dockerfile.startswith(f"FROM python:{python_version}-slim")
    assert card["sdk"] == "docker"
    assert f"GRADIO_SERVER_PORT={card['app_port']}" in dockerfile
    assert dockerfile.index("/whl/cpu") < dockerfile.index("-r requirements.txt")
