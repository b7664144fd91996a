"""A pretend CUDA device, which refuses what a real one refuses, on a machine that has none.

The numbers stay on the CPU, and the storages that are said to be on the GPU are remembered. It sees
every call of PyTorch from Python outside the backward pass. It cannot show a fault in a GPU kernel.
"""

import weakref

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
MAY_MIX = {"copy_", "new_tensor", "__set__", "_has_compatible_shallow_copy_type"}
INDEXING = {"__getitem__", "__setitem__"}


class DeviceError(RuntimeError):
    """What PyTorch would raise on a real GPU."""


class Generator(torch.Generator):
    """A generator on the CPU that claims the device for which it was made."""

    def __new__(cls, device=CPU):
        return super().__new__(cls)

    def __init__(self, device=CPU):
        self.claimed = torch.device(device)

    @property
    def device(self):
        return self.claimed


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


class SimulatedGPU(TorchFunctionMode):
    """Within its `with` block, follows each tensor's device and refuses what a GPU would.

    Attributes:
        n_calls: how many calls have had a tensor on the GPU.
    """

    def __init__(self):
        super().__init__()
        self.storages = weakref.WeakSet()
        self.n_calls = 0

    def holds(self, tensor):
        return tensor.untyped_storage() in self.storages

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = func.__name__
        if name == "__get__" and func.__self__.__name__ == "device":
            return GPU if self.holds(args[0]) else func(*args)
        if name == "_parse_to":
            return func(*args, **kwargs)
        if name == "cpu":
            return self.moved(args[0], CPU)
        if name == "to":
            return self.moved(*args, **kwargs)

        given = tensors_in([*args, *kwargs.values()])
        on_gpu = any(map(self.holds, given))
        self.n_calls += on_gpu
        if on_gpu:
            self.check(name, given, args, kwargs)
        if name in MAY_MIX:
            on_gpu = self.holds(args[0])
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
            on_gpu = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = CPU
        generator = kwargs.get("generator")
        if generator is not None and (generator.device.type == "cuda") != on_gpu:
            raise DeviceError(f"{name} got a generator of another device")
        result = func(*args, **kwargs)
        if on_gpu:
            self.storages.update(tensor.untyped_storage() for tensor in tensors_in(result))
        return result

    def check(self, name, given, args, kwargs):
        """Raise if a call in which some tensor is on the GPU would fail there."""
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            raise DeviceError("a tensor on the GPU cannot become an array")
        if name in INDEXING:  # indices may be on the CPU
            given = tensors_in([args[0], *args[2:]])
        if name not in MAY_MIX and any(x.ndim and not self.holds(x) for x in given):
            raise DeviceError(f"{name} got tensors of two devices")

    def moved(self, tensor, *args, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        on_gpu = self.holds(tensor) if device is None else device.type == "cuda"
        if args and isinstance(args[0], Tensor):
            on_gpu = self.holds(args[0])
        result = tensor.to(dtype or tensor.dtype, copy=on_gpu != self.holds(tensor))
        if on_gpu:
            self.storages.add(result.untyped_storage())
        return result
