"""Running trainings as parallel subprocesses."""

import os
import re
import subprocess
import sys
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from stackgan.errors import InputError
from stackgan.experiment.grid import Training
from stackgan.training.signals import capture_stop_signals

MAX_DEFAULT_CPU_JOBS = 8  # each takes about 2 GB of memory
POLL_INTERVAL_SECONDS = 0.5
LOG_TAIL_BYTES = 4000
PROGRESS_PATTERN = re.compile(r"([A-Z][\w ]+): +(\d+%)\|")  # tqdm's

type Environment = dict[str, str]


def build_worker_environments(job_count: int | None, training_count: int) -> list[Environment]:
    """Return the variables that give each of `job_count` workers its GPU and its share of cores.

    The default is a worker for each GPU or else each core, and no more than `training_count`.
    """
    core_count, gpu_count = os.process_cpu_count() or 1, torch.cuda.device_count()
    default_count = gpu_count or min(core_count, MAX_DEFAULT_CPU_JOBS)
    job_count = min(job_count or default_count, training_count)
    thread_count = str(max(core_count // job_count, 1))
    environments = [{"OMP_NUM_THREADS": thread_count} for _ in range(job_count)]
    if gpu_count:
        all_ids = ",".join(map(str, range(gpu_count)))
        gpu_ids = os.environ.get("CUDA_VISIBLE_DEVICES", all_ids).split(",")
        for index, environment in enumerate(environments):
            environment["CUDA_VISIBLE_DEVICES"] = gpu_ids[index % gpu_count]
    return environments


@dataclass(frozen=True)
class Worker:
    """The `process` that runs `training` in `environment`, with its output in `log_path`."""

    training: Training
    environment: Environment
    log_path: Path
    process: subprocess.Popen[bytes]

    @classmethod
    def start(cls, training: Training, environment: Environment, log_directory: Path) -> Worker:
        """Start `training` in `environment`, appending to its log in `log_directory`."""
        log_path = log_directory / f"{training.name}.log"
        command = [sys.executable, "-m", "stackgan.training", *training.arguments]
        with log_path.open("ab") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | environment
            )
        return cls(training, environment, log_path, process)

    def read_log_tail(self) -> str:
        """Return the end of the log."""
        with self.log_path.open("rb") as log:
            log.seek(max(self.log_path.stat().st_size - LOG_TAIL_BYTES, 0))
            return log.read().decode(errors="replace")

    def format_progress(self) -> str:
        """Return the training's name, with the state of its latest progress bar."""
        matches = PROGRESS_PATTERN.findall(self.read_log_tail())
        return f"{self.training.name} {' '.join(matches[-1]) if matches else 'starting'}"

    def raise_if_failed(self) -> None:
        """Raise an `InputError` with the end of the log if the finished process failed."""
        if self.process.returncode != 0:
            lines = [line for line in self.read_log_tail().splitlines() if line.strip()]
            messages = [line for line in lines if not PROGRESS_PATTERN.match(line)]
            raise InputError(
                f"{self.training.name} exited with status {self.process.returncode}. "
                f"{self.log_path} ends:\n" + "\n".join(messages[-12:])
            )


def run_trainings(trainings: list[Training], job_count: int | None, log_directory: Path) -> None:
    """Run or resume `trainings`, `job_count` at a time, with their logs in `log_directory`.

    After a failure, SIGINT or SIGTERM, the running ones save their state and stop.
    """
    log_directory.mkdir(parents=True, exist_ok=True)
    pending = deque(trainings)
    idle_environments = build_worker_environments(job_count, len(trainings))
    workers: list[Worker] = []
    progress_bar = tqdm(total=len(trainings), desc="Trainings", unit="run", mininterval=5)
    with capture_stop_signals() as stop_event, progress_bar:
        try:
            while pending or workers:
                while pending and idle_environments:
                    environment = idle_environments.pop()
                    workers.append(Worker.start(pending.popleft(), environment, log_directory))
                time.sleep(POLL_INTERVAL_SECONDS)
                if stop_event.is_set():
                    raise KeyboardInterrupt
                finished = [worker for worker in workers if worker.process.poll() is not None]
                for worker in finished:
                    worker.raise_if_failed()
                    workers.remove(worker)
                    idle_environments.append(worker.environment)
                postfix = ", ".join(worker.format_progress() for worker in workers)
                if finished or postfix != progress_bar.postfix:
                    progress_bar.update(len(finished))
                    progress_bar.set_postfix_str(postfix)
        finally:
            for worker in workers:
                worker.process.terminate()
            for worker in workers:
                worker.process.wait()
