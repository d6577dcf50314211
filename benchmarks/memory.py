"""Peak memory of a short training run, on several copies of CUB's training images."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import print_result
from harness.processes import build_environment
from stackgan.data.dataset import read_dataset
from stackgan.data.records import ImageRecord


def link_dataset(records: list[ImageRecord], directory: Path) -> None:
    """Create `directory`, with a symlink and a metadata row for each of `records`."""
    directory.mkdir()
    with (directory / "metadata.jsonl").open("w") as metadata_file:
        for index, record in enumerate(records):
            (directory / f"{index}.jpg").symlink_to(record.path.resolve())
            row = {"file_name": f"{index}.jpg", "text": record.captions}
            print(json.dumps(row), file=metadata_file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--times", type=int, default=10, help="each copy takes 2.3 GB of disk")
    args = parser.parse_args()
    records = read_dataset(args.data) * args.times
    with tempfile.TemporaryDirectory() as temp_directory:
        link_dataset(records, Path(temp_directory, "data"))
        command = [sys.executable, "train.py", "--reg", "iccr", "--kimg", "0.5", "0.2"]
        command += ["--data", f"{temp_directory}/data", "--out", f"{temp_directory}/run"]
        environment = build_environment(STACKGAN_CACHE=f"{temp_directory}/cache")
        subprocess.run(command, env=environment, check=True)
    peak_kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print_result(f"Peak memory, {len(records):,} images", f"{peak_kilobytes / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
