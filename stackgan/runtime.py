"""Device selection, precision, and process-wide performance settings."""

import ctypes
import platform

import torch

from stackgan.errors import InputError

# mallopt parameters, from glibc's malloc.h
M_MXFAST, M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = 1, -1, -3
MAX_SERVER_THREADS = 4


def get_default_device(index: int = 0) -> torch.device:
    """Return the CUDA device `index` if CUDA is available, and otherwise the CPU.

    Raise an `InputError` if this PyTorch build cannot run a kernel on that device.
    """
    if not torch.cuda.is_available():
        return torch.device("cpu")
    device = torch.device("cuda", index)
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"PyTorch {torch.__version__} cannot use {device} ({reason}). Install a build for this "
            "GPU from https://pytorch.org, or set CUDA_VISIBLE_DEVICES=-1 to use the CPU."
        ) from error
    return device


def supports_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has bfloat16 in hardware. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def configure_malloc() -> None:
    """Make glibc reuse freed tensors' memory, instead of unmapping it and page-faulting again."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_TRIM_THRESHOLD, 1 << 30)
    libc.mallopt(M_MMAP_THRESHOLD, 1 << 30)
    libc.mallopt(M_MXFAST, 0)  # fastbins prevent free blocks from coalescing


def limit_torch_threads() -> None:
    """Leave one core to a server's other work. One image gains little from more threads."""
    thread_count = max(torch.get_num_threads() - 1, 1)
    torch.set_num_threads(min(thread_count, MAX_SERVER_THREADS))
