"""A training step's forward and backward pass as one CUDA graph."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tallib.layers.early_gradients import with_gradients

_WARM_UP_PASSES = 2


@dataclass
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    losses: Tensor
    gradients: tuple[Tensor, ...]


class GraphedLoss:
    """Runs `compute`, which maps tensors to a vector of losses with the total first, in one launch.

    A small network's step is bound by launching its hundreds of kernels. Recording them takes a
    fraction of a second for each shape of input, where `torch.compile` takes most of a minute.
    `compute` must not wait for the GPU or branch on values.
    """

    def __init__(self, module: nn.Module, compute: Callable[..., Tensor]) -> None:
        self._call = _Call(module, compute)
        self._parameters = {name: each for name, each in self._call.named_parameters() if each.requires_grad}
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._stream = torch.cuda.Stream()
        # Graphs may share their memory, because each one's outputs are used before the next one runs.
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record([tensor.clone() for tensor in inputs])
        recording = self._recordings[shapes]
        for recorded, tensor in zip(recording.inputs, inputs, strict=True):
            recorded.copy_(tensor)
        recording.graph.replay()
        return with_gradients(recording.losses, recording.gradients, self._parameters.values())

    def _record(self, inputs: list[Tensor]) -> _Recording:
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

        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        # The random draws of the warm-up must not shift those of training.
        with torch.random.fork_rng([inputs[0].device]):
            with torch.cuda.stream(self._stream):
                for _ in range(_WARM_UP_PASSES):
                    step()
            # "thread_local" lets the loader's thread pin memory meanwhile.
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                losses, gradients = step()
        return _Recording(graph, inputs, losses, gradients)


class _Call(nn.Module):
    """Lets `functional_call`, which only runs `forward`, run another method of a module."""

    def __init__(self, module: nn.Module, method: Callable[..., Tensor]) -> None:
        super().__init__()
        self.module, self.forward = module, method
