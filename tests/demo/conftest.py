import pytest

from harness.processes import AppProcess
from stackgan.loading import get_bundled_checkpoint_directory
from tests.demo.support import CUSTOM_NAME


@pytest.fixture(scope="package")
def checkpoint_directory(tmp_path_factory):
    """The bundled models, a copy of the plain one under CUSTOM_NAME, and an unfinished run."""
    directory = tmp_path_factory.mktemp("runs")
    for name, source in {"none": "none", "icr": "icr", "iccr": "iccr", CUSTOM_NAME: "none"}.items():
        (directory / name).symlink_to(get_bundled_checkpoint_directory() / source)
    (directory / "unfinished").mkdir()
    return directory


@pytest.fixture(scope="package")
def app(tmp_path_factory, checkpoint_directory):
    database = tmp_path_factory.mktemp("demo") / "survey.db"
    arguments = "--db", database, "--checkpoints", checkpoint_directory
    with AppProcess(*arguments, env={"HF_HUB_OFFLINE": "1"}) as app:
        app.database = database
        yield app
