"""Deterministic weights and batches, from which release 0.3.0 computed the golden outputs.

Nothing here imports the package, so a change to the package cannot change these inputs.
"""

import math
import zlib

import numpy as np
import torch


def make_tensor(key, shape):
    """Return a tensor that depends only on the state-dict `key` and its `shape`."""
    values = np.random.default_rng(zlib.crc32(key.encode())).normal(size=shape)
    tensor = torch.tensor(values, dtype=torch.float32)
    if key.endswith("num_batches_tracked"):
        return torch.tensor(1)
    if key.endswith("reach"):
        return torch.tensor(0.1)
    if key.endswith(("running_var", "std")):
        return 0.7 + tensor.abs() / 10
    if len(shape) < 2:
        return tensor / 10
    return 0.6 * tensor / math.sqrt(math.prod(shape[1:]))


def make_state_dict(shapes):
    """Return a state dict for `shapes`, a mapping from key to shape."""
    return {key: make_tensor(key, shape) for key, shape in shapes.items()}


def get_shapes(module):
    return {key: list(value.shape) for key, value in module.state_dict().items()}


def fill_weights(module):
    module.load_state_dict(make_state_dict(get_shapes(module)))
    return module


def make_batch_tensors(stage):
    """Return four images, their keypoints, and matched and mismatched text embeddings."""
    rng = np.random.default_rng(stage)
    size = (64, 256)[stage - 1]
    coarse = torch.tensor(rng.uniform(-1, 1, (4, 3, 16, 16)), dtype=torch.float32)
    images = torch.nn.functional.interpolate(coarse, size=size, mode="bilinear")
    keypoints = torch.tensor(rng.uniform(-0.5, 0.5, (4, 8, 2)), dtype=torch.float32)
    embeddings = torch.tensor(rng.normal(size=(2, 4, 128)), dtype=torch.float32)
    return images, keypoints, *embeddings
