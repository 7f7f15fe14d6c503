"""The device that a process works on, and its memory."""

import ctypes
import mmap
import os
import platform

import torch
from cachetools import TTLCache, cached

from mmvqa.errors import UserError
from mmvqa.messages import quoted

AUTO = "auto"
"""The device that spreads a chat model over all GPUs. All else goes where it does by default."""

INT8 = "int8"
"""The precision in which only the towers that read frames are rounded. The rest is in float32."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def local_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))


def usable_device(device: str | torch.device | None) -> torch.device:
    """Return the device that a user names, or by default this process's own."""
    if device in (None, AUTO):
        return local_device()
    try:
        torch.zeros(1, device=device).item()
    except Exception as error:  # Each backend has its own way to say that it is absent.
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"Cannot use the device {quoted(device)}: {reason}") from error
    return torch.device(device)


def best_dtype(device: torch.device) -> str:
    """Return bfloat16 if a device has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def has_int8(device: torch.device) -> bool:
    has_instructions = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    has_kernel = hasattr(torch.ops.onednn, "qlinear_pointwise")
    return device.type == "cpu" and has_instructions and has_kernel


def check_dtype(dtype: str | None, device: torch.device) -> None:
    if dtype == INT8 and not has_int8(device):
        raise UserError("--dtype int8 is for x86 CPUs with AVX2. Leave it out on this device.")


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory, not fault its pages in again at every step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        if not mallopt(_M_MMAP_THRESHOLD, 256 * 2**20):  # Older releases allow 32 MiB at most.
            mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def discard(weights: torch.Tensor) -> None:
    """Give back the pages of weights that are mapped from a file, and will not be read again.

    Deleting them is not enough, since the file's other weights keep all of it mapped.
    """
    if platform.libc_ver()[0] == "glibc" and not weights.untyped_storage().resizable():
        start = -(-weights.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
        pages = max(weights.data_ptr() + weights.nbytes - start, 0) // mmap.PAGESIZE
        whole = ctypes.c_void_p(start), ctypes.c_size_t(pages * mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(*whole, mmap.MADV_DONTNEED)


@cached(TTLCache(1, ttl=5))
def return_freed_memory() -> None:
    """Have glibc give back the holes in its heap, which a cache of large tensors leaves behind.

    The next tensors must then fault their pages in again, so it is done only every few seconds.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
