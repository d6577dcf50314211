"""One optimisation step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from stackgan.data.loader import Batch, BatchLoader
from stackgan.networks.generators import Generator
from stackgan.training import schedules
from stackgan.training.cuda_graph import CUDAGraphRunner, ForwardBackward
from stackgan.training.loss import GANLoss
from stackgan.training.run_config import RunConfig
from stackgan.training.stage_networks import StageNetworks
from stackgan.training.state import TrainingState, get_state_path

STATISTICS_SAMPLE_SIZES = (256, 128)  # real images for feature statistics, by stage


class Trainer:
    """Trains one stage of `run` on batches from `loader`, resuming from any saved state.

    `frozen_generators` is empty for Stage I, and holds the Stage I generator for Stage II.
    """

    def __init__(
        self, run: RunConfig, loader: BatchLoader, frozen_generators: Sequence[Generator]
    ) -> None:
        self.run = run
        self.loader = loader
        self.stage = loader.stage
        self.batch_size = run.get_global_batch_size(self.stage)
        config, context = run.config, run.context
        torch.manual_seed(2 * config.seed + self.stage)
        sample_size = min(STATISTICS_SAMPLE_SIZES[self.stage - 1], 2 * loader.image_count)
        real_images = loader.sample_batch(sample_size, np.random.default_rng(0)).real_images
        self.networks = self._build_networks(frozen_generators, real_images)
        self.loss = GANLoss(
            config, run.terms, self.networks, real_images, context, bool(run.use_compile)
        )
        state_path = get_state_path(run.run_directory, self.stage)
        self.state = TrainingState(self.networks, config, state_path)

        self.parallel_loss: nn.Module = self.loss
        self.compute_gradients: ForwardBackward = self.forward_backward
        self.rng = torch.Generator(context.device)
        if context.world_size > 1:
            self.parallel_loss = DistributedDataParallel(self.loss, forward_sync_buffers=False)
        elif context.device.type == "cuda":
            self.compute_gradients = CUDAGraphRunner(self.forward_backward)
            self.rng = torch.cuda.default_generators[context.device.index]

    def _build_networks(
        self, frozen_generators: Sequence[Generator], real_images: Tensor
    ) -> StageNetworks:
        run, init_model = self.run, self.run.init_model
        has_keypoints = self.loader.cache.has_keypoints
        inherited_prior = None
        if init_model and init_model.manifest.has_keypoints and not has_keypoints:
            inherited_prior = init_model.conditioner.keypoint_prior
        networks = StageNetworks(
            run.config, run.context, frozen_generators, real_images, has_keypoints, inherited_prior
        )
        if init_model:
            # If `init_model` has no face refiner, the new one starts as the identity.
            init_weights = init_model.generators[self.stage - 1].state_dict()
            networks.generator.load_state_dict(networks.generator.state_dict() | init_weights)
        return networks

    @property
    def images_seen(self) -> int:
        return self.state.step * self.batch_size

    def sample_inputs(self) -> tuple[Batch, torch.Generator]:
        """Return the next step's batch and RNG, seeded by the step so that resuming is exact."""
        config, step = self.run.config, self.state.step
        rng = np.random.default_rng([config.seed, self.stage, step, self.run.context.rank])
        blend_captions = config.blend_captions and self.stage == 1 and step % 2 == 1
        batch = self.loader.sample_batch(config.batch_sizes[self.stage - 1], rng, blend_captions)
        return batch, self.rng.manual_seed(int(rng.integers(2**63)))

    def forward_backward(self, batch: Batch, rng: torch.Generator) -> dict[str, Tensor]:
        """Compute both networks' gradients for `batch`, and return the metrics to log."""
        losses, clipped_fractions = self.parallel_loss(batch, rng)
        self.state.optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        metrics = {f"loss {name}": value.detach() for name, value in losses.items()}
        return metrics | {f"capped {name}": value for name, value in clipped_fractions.items()}

    def train_step(self) -> dict[str, Tensor]:
        """Update G, D and the EMA on the next batch, and return the metrics to log."""
        config, state = self.run.config, self.state
        epoch = self.images_seen // self.loader.image_count
        learning_rate = schedules.compute_learning_rate(config, self.stage, epoch)
        scale = schedules.compute_warm_start_scale(state.step) if self.run.init_model else 1
        state.set_learning_rates(scale * learning_rate, learning_rate)
        metrics = self.compute_gradients(*self.sample_inputs())
        state.optimizer.step()
        state.step += 1
        half_life = config.ema_half_lives[self.stage - 1]
        state.update_ema(schedules.compute_ema_decay(self.batch_size, self.images_seen, half_life))
        return metrics

    def compute_grad_norm_ratios(self) -> dict[str, float]:
        """Return each term's gradient norm over that of its network's adversarial term."""
        with torch.compiler.set_stance("force_eager"):
            losses, _ = self.loss(*self.sample_inputs())
        parameters = {
            "G": self.state.generator_parameters,
            "D": self.state.discriminator_parameters,
        }
        norms = {}
        for name, loss in losses.items():
            grads = torch.autograd.grad(
                loss, parameters[name[0]], retain_graph=True, allow_unused=True
            )
            norms[name] = torch.nn.utils.get_total_norm([x for x in grads if x is not None])
        return {
            name: float(norm / norms[f"{name[0]}/adversarial"])
            for name, norm in norms.items()
            if not name.endswith("adversarial")
        }
