"""Generator construction for each preset."""

import torch

from stackgan.config import Preset
from stackgan.networks import fast_generators, paper_generators
from stackgan.networks.generators import Generator


def have_same_generators(first: Preset, second: Preset) -> bool:
    """Return whether the presets `first` and `second` can exchange their generators' weights."""
    return fast_generators.ARCHITECTURES.get(first) == fast_generators.ARCHITECTURES.get(second)


def create_generator(preset: Preset, stage: int, use_face_refiner: bool = False) -> Generator:
    """Return an untrained generator for `stage` of `preset`.

    `use_face_refiner` applies to Stage II of every preset but `paper`.
    """
    generator: Generator
    if preset == "paper" and stage == 1:
        generator = paper_generators.Stage1Generator()
    elif preset == "paper":
        generator = paper_generators.Stage2Generator()
    elif stage == 1:
        generator = fast_generators.Stage1Generator(fast_generators.ARCHITECTURES[preset])
    else:
        architecture = fast_generators.ARCHITECTURES[preset]
        generator = fast_generators.Stage2Generator(architecture, use_face_refiner)
    return generator.to(memory_format=torch.channels_last)
