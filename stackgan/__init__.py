"""A two-stage StackGAN that generates birds from captions: plain, with ICR or with ICCR."""

from stackgan.errors import CaptionWarning, InputError

# torch is imported on first use, so that `--help` and the vote analysis start quickly.
lazy from stackgan.loading import load
lazy from stackgan.model import Model

__all__ = ["CaptionWarning", "InputError", "Model", "load"]
