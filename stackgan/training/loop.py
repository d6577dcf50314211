"""The training loop of one stage."""

import math
import time

import torch
from tqdm import tqdm

from stackgan.errors import InputError
from stackgan.networks.keypoint_prior import KeypointPrior
from stackgan.training.distributed import DistributedContext
from stackgan.training.ema_sampling import save_sample_grid, update_batch_norm_statistics
from stackgan.training.monitoring import write_log
from stackgan.training.signals import capture_stop_signals
from stackgan.training.state import LogRow
from stackgan.training.trainer import Trainer

STAGE_NAMES = {1: "Stage I", 2: "Stage II"}
LOG_INTERVAL = 25  # in steps; the host synchronises with the device only this often
# Measuring each term's gradient costs about four steps on a CPU, and dozens on a GPU.
GRAD_NORM_INTERVALS = {"cpu": 250, "cuda": 1000}
SAMPLE_INTERVALS = {"cpu": 1250, "cuda": 5000}


def _make_log_row(trainer: Trainer, metrics: LogRow, is_last_step: bool, seconds: float) -> LogRow:
    """Validate the mean `metrics` of the last `seconds`, and add any gradient norm ratios."""
    state = trainer.state
    if not all(map(math.isfinite, metrics.values())) or not state.is_finite():
        raise FloatingPointError(
            f"{STAGE_NAMES[trainer.stage]}'s loss is not finite at {trainer.images_seen:,} images. "
            f"The last finite state, if one was saved, is kept in {trainer.run.run_directory}."
        )
    row = {"kimg": trainer.images_seen / 1000} | metrics
    if is_last_step or state.step % GRAD_NORM_INTERVALS[trainer.loader.device.type] == 0:
        ratios = trainer.compute_grad_norm_ratios()
        row |= {f"share {name}": ratio for name, ratio in ratios.items()}
    previous_seconds = state.log[-1]["seconds"] if state.log else 0
    return row | {"seconds": previous_seconds + seconds}


def _agree_on_request(context: DistributedContext, is_requested: bool) -> bool:
    """Return whether all processes act before the next log step, given this one's `is_requested`.

    On CPUs, `LOG_INTERVAL` steps can outlast torchrun's 30 s grace period, so they vote at every
    step. On several GPUs they are quick, and a vote would synchronise the host with the device.
    """
    if context.world_size == 1:
        return is_requested
    is_cpu = context.device.type == "cpu"
    return is_cpu and bool(context.all_reduce_mean(torch.tensor(float(is_requested))))


def _save_samples(trainer: Trainer, prior: KeypointPrior, label: str, batch_count: int) -> None:
    update_batch_norm_statistics(trainer, batch_count)
    path = trainer.run.run_directory / "samples" / f"stage{trainer.stage}-{label}.png"
    save_sample_grid(trainer, prior, path)


def validate_step_count(trainer: Trainer, step_count: int) -> None:
    """Raise an `InputError` if the saved state of `trainer` is already past `step_count`."""
    if trainer.state.step > step_count:
        raise InputError(
            f"{STAGE_NAMES[trainer.stage]} in {trainer.run.run_directory} has seen "
            f"{trainer.images_seen:,} images, more than the requested "
            f"{step_count * trainer.batch_size:,}. Raise --kimg."
        )


def train_stage(trainer: Trainer, prior: KeypointPrior, step_count: int) -> None:
    """Run `trainer` up to `step_count` steps, with logs, saved states and sample grids.

    The grids take their poses from `prior`. Afterwards, the main process's EMA generator has its
    final BatchNorm statistics. On SIGINT or SIGTERM, save and raise `KeyboardInterrupt`.
    """
    run, context, state = trainer.run, trainer.run.context, trainer.state
    stage_name = STAGE_NAMES[trainer.stage]
    if state.step:
        context.log(f"Resuming {stage_name} from {trainer.images_seen:,} images.")
    if run.use_compile:
        context.log("The first step compiles, which can take several minutes.")
    progress_bar = tqdm(
        desc=stage_name,
        total=step_count * trainer.batch_size,
        initial=trainer.images_seen,
        unit="image",
        disable=not context.is_main_process,
        mininterval=1,
        smoothing=0.05,
    )
    pending_metrics: list[torch.Tensor] = []
    saved_at = logged_at = time.monotonic()

    with capture_stop_signals() as stop_event, progress_bar:
        while state.step < step_count:
            metrics = trainer.train_step()
            pending_metrics.append(torch.stack(list(metrics.values())))
            progress_bar.update(trainer.batch_size)

            is_last_step = state.step == step_count
            is_save_due = time.monotonic() - saved_at >= run.save_interval_seconds
            requests = [stop_event.is_set(), is_save_due]
            is_urgent = _agree_on_request(context, any(requests))
            if not (state.step % LOG_INTERVAL == 0 or is_last_step or is_urgent):
                continue

            flags = torch.tensor(requests, device=context.device)
            local_values = torch.cat([torch.stack(pending_metrics).mean(0), flags])
            *means, should_stop, should_save = context.all_reduce_mean(local_values).tolist()
            pending_metrics.clear()
            now = time.monotonic()
            mean_metrics = dict(zip(metrics, means, strict=True))
            row = _make_log_row(trainer, mean_metrics, is_last_step, now - logged_at)
            state.log.append(row)
            logged_at = now
            progress_bar.set_postfix(
                D=row["loss D/adversarial"], G=row["loss G/adversarial"], refresh=False
            )

            if context.is_main_process and (should_stop or should_save or is_last_step):
                state.save()
                write_log(state.log, trainer.stage, run.run_directory)
                saved_at = time.monotonic()
            if context.is_main_process and state.step % SAMPLE_INTERVALS[context.device.type] == 0:
                _save_samples(trainer, prior, f"{row['kimg']:07.1f}", batch_count=8)
            if should_stop:
                context.barrier()
                raise KeyboardInterrupt

    if context.is_main_process:
        _save_samples(trainer, prior, "final", batch_count=min(64, step_count))
