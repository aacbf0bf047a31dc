"""A training step's forward and backward pass, or a stream's step, as one CUDA graph."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from tallib.layers.early_gradients import with_gradients

_WARM_UP_PASSES = 2
_CALLS_BEFORE_RECORDING = 3
_Outputs = TypeVar("_Outputs")


class _Recording(Generic[_Outputs]):
    """Of a `step` that reads `inputs`."""

    def __init__(
        self, step: Callable[[], _Outputs], inputs: list[Tensor], stream: torch.cuda.Stream, pool: Any = None
    ) -> None:
        self._graph, self._inputs = torch.cuda.CUDAGraph(), inputs
        stream.wait_stream(torch.cuda.current_stream())
        # The random draws of the warm-up must not shift those of training.
        with torch.random.fork_rng([inputs[0].device]):
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_PASSES):
                    step()
            # "thread_local" lets the loader's thread pin memory meanwhile.
            with torch.cuda.graph(self._graph, pool, stream, capture_error_mode="thread_local"):
                self._outputs = step()

    def __call__(self, inputs: Sequence[Tensor]) -> _Outputs:
        """The next call writes over them."""
        for recorded, tensor in zip(self._inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._outputs


class GraphedCall:
    """Runs `compute` without gradients, in one launch once the shapes of its inputs have settled."""

    def __init__(self, compute: Callable[..., Sequence[Tensor]]) -> None:
        self._compute, self._calls = compute, Counter[tuple[torch.Size, ...]]()
        self._recordings: dict[tuple[torch.Size, ...], _Recording[Sequence[Tensor]]] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        shapes = tuple(tensor.shape for tensor in inputs)
        self._calls[shapes] += 1
        if self._calls[shapes] <= _CALLS_BEFORE_RECORDING:
            return self._compute(*inputs)
        with torch.cuda.device(inputs[0].device):
            if shapes not in self._recordings:
                own = [tensor.clone() for tensor in inputs]
                self._recordings[shapes] = _Recording(lambda: self._compute(*own), own, torch.cuda.Stream())
            return self._recordings[shapes](inputs)


class GraphedLoss:
    """Runs `compute`, which maps tensors to a vector of losses with the total first, in one launch.

    A small network's step is bound by launching its hundreds of kernels. Recording them takes a
    fraction of a second for each shape of input, where `torch.compile` takes most of a minute.
    `compute` must not wait for the GPU or branch on values.
    """

    def __init__(self, module: nn.Module, compute: Callable[..., Tensor]) -> None:
        self._call = _Call(module, compute)
        self._parameters = {name: each for name, each in self._call.named_parameters() if each.requires_grad}
        self._recordings: dict[tuple[torch.Size, ...], _Recording[tuple[Tensor, tuple[Tensor, ...]]]] = {}
        self._stream = torch.cuda.Stream()
        # Graphs may share their memory, because each one's outputs are used before the next one runs.
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record([tensor.clone() for tensor in inputs])
        return with_gradients(*self._recordings[shapes](inputs), self._parameters.values())

    def _record(self, inputs: list[Tensor]) -> _Recording[tuple[Tensor, tuple[Tensor, ...]]]:
        # Stand-ins share the parameters' memory, but not DDP's hooks, which cannot be recorded.
        stand_ins = {name: value.detach().requires_grad_() for name, value in self._parameters.items()}
        precision, mixed = torch.get_autocast_dtype("cuda"), torch.is_autocast_enabled("cuda")

        def step() -> tuple[Tensor, tuple[Tensor, ...]]:
            # Autocast's cache would freeze the weights at their present values.
            with torch.autocast("cuda", precision, enabled=mixed, cache_enabled=False):
                losses = torch.func.functional_call(self._call, stand_ins, tuple(inputs))
            with torch.autocast("cuda", enabled=False):
                gradients = torch.autograd.grad(losses[0], list(stand_ins.values()))
            # In the parameters' own strides, or autograd and DDP would copy them again on every step.
            return losses.detach(), tuple(each.flatten().view(each.shape) for each in gradients)

        return _Recording(step, inputs, self._stream, self._pool)


class _Call(nn.Module):
    """Lets `functional_call`, which only runs `forward`, run another method of a module."""

    def __init__(self, module: nn.Module, method: Callable[..., Tensor]) -> None:
        super().__init__()
        self.module, self.forward = module, method
