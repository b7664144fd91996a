"""Choosing where tensors live."""

import torch

from manyview.messages import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one, and else the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"PyTorch sees no CUDA device {name!r}. Use device='auto', or install a CUDA build "
            "of PyTorch."
        )
    return device
