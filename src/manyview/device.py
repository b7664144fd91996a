"""Choosing where tensors live."""

from typing import TYPE_CHECKING

from manyview.messages import InputError, Option

if TYPE_CHECKING:
    import torch


def choose_device(name: str) -> "torch.device":
    """Return the device of that name. `auto` is CUDA where there is one, and else the CPU."""
    import torch  # slow to import, and only networks need it

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"PyTorch sees no CUDA device {name!r}. Use ",
            Option("device", "auto"),
            ", or install a CUDA build of PyTorch.",
        )
    return device
