"""A user's PyTorch module as a learner. Only the user's own file imports this one."""

import math
import threading
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch.func import functional_call, vjp, vmap

from peer.errors import InputError
from peer.models.base import Models
from peer.models.deep import Deep
from peer.rows import Array, Task

Build = Callable[[int, int], Any]
"""From the numbers of inputs and of scores to a `torch.nn.Module`."""

_PREFIX = "module."  # So that no parameter is taken for the scaling's "mean" or "scale".


def torch_learner(task: Task = Task.CLASSIFY) -> Callable[[Build], type["TorchLearner"]]:
    """Make a learner of a function that builds a module."""

    def decorate(build: Build) -> type[TorchLearner]:
        members = {"build": staticmethod(build), "task": task, "__module__": build.__module__}
        return type(build.__name__, (TorchLearner,), members)

    return decorate


class TorchLearner(Deep):
    """The module only computes: its parameters live in numpy, like any other learner's.

    It stays in evaluation mode. Clipping needs each row's gradient to depend on that row alone, and
    statistics of a node's own batches would show its rows. So buffers remain as they were built.
    """

    is_slow = True
    build: ClassVar[Build]

    @cached_property
    def gains(self) -> dict[str, float]:
        return {name: _unit(tensor) for name, tensor in self._trained.items()}

    def initial(self, rng: np.random.Generator) -> Models:
        return {name: _numpy(tensor) / self.gains[name] for name, tensor in self._trained.items()}

    def forward(self, parameters: Models, x: Array) -> Array:
        with torch.no_grad():
            stack, rows = self._tensors(parameters), self._rows(x)
            if len(rows) > 1:
                return _numpy(vmap(self._call)(stack, rows))
            models = (dict(zip(stack, m, strict=True)) for m in zip(*stack.values(), strict=True))
            return _numpy(torch.stack([self._call(model, rows[0]) for model in models]))

    def backward(self, parameters: Models, x: Array, slopes: Array) -> Models:
        rows = self._rows(x)
        pull = vjp(lambda stack: vmap(self._call)(stack, rows), self._tensors(parameters))[1]
        return {name: _numpy(part) for name, part in pull(self._tensor(slopes))[0].items()}

    def check(self) -> None:
        """Try the module on a few rows, so that it fails now and not in a running node."""
        x = np.random.default_rng(0).standard_normal((1, 3, self.inputs), np.float32)
        own, name = self.named(self.first[None]), type(self).__name__
        try:
            together, apart = self.forward(own, x), self.forward(own, x[:, :2])
            self.backward(own, x[:, :1], together[:, :1])
        except (RuntimeError, ValueError) as error:
            raise InputError(f"the module of {name} fails on a few rows: {error}") from error
        if together.shape != (1, 3, self.outputs):
            raise InputError(
                f"the module of {name} must give (rows, {self.outputs}) scores, "
                f"but gives {together.shape[1:]} for 3 rows"
            )
        if not np.allclose(together[:, :2], apart, atol=1e-3):
            raise InputError(f"the module of {name} lets a row's scores depend on other rows")

    @cached_property
    def _module(self) -> Any:
        """Built from one seed, and so alike at every node."""
        with torch.random.fork_rng():
            torch.manual_seed(0)
            module = type(self).build(self.inputs - 1, self.outputs)
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"{type(self).__name__} must return a torch.nn.Module")
        return module.eval()

    @cached_property
    def _trained(self) -> dict[str, Any]:
        found = {_PREFIX + n: p for n, p in self._module.named_parameters() if p.requires_grad}
        if not found:
            raise InputError(f"the module of {type(self).__name__} has no parameter to train")
        return found

    @cached_property
    def _threads(self) -> threading.local:
        return threading.local()

    def _call(self, model: dict[str, Any], rows: Any) -> Any:
        real = {n.removeprefix(_PREFIX): w * self.gains[n] for n, w in model.items()}
        return functional_call(self._threads.module, real, (rows,))

    def _tensors(self, parameters: Models) -> dict[str, Any]:
        """`functional_call` changes the module while it runs, so each thread has its own."""
        if not hasattr(self._threads, "module"):
            self._threads.module = deepcopy(self._module)
        return {name: self._tensor(parameters[name]) for name in self._trained}

    def _rows(self, x: Array) -> Any:
        """Without the 1, since a module has biases of its own."""
        return self._tensor(np.delete(x, self.shape.dense, axis=-1))

    def _tensor(self, array: Array) -> Any:
        like = next(iter(self._trained.values()))
        return torch.tensor(array, dtype=like.dtype, device=like.device)


def _unit(parameter: Any) -> float:
    """The usual size of a layer's weights: 1 over the root of its inputs, or of its units."""
    return 1 / math.sqrt(math.prod(parameter.shape[1:] or parameter.shape))


def _numpy(tensor: Any) -> Array:
    return tensor.detach().float().cpu().numpy()
