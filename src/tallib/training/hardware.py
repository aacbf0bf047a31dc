"""From `trainer.gpus` to the arguments of Lightning's Trainer."""

import os
from typing import Any

import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.slurm import SLURMEnvironment
from lightning_fabric.plugins.environments.torchelastic import TorchElasticEnvironment

from tallib.errors import InputError, require_choice, require_integer

_PRECISIONS = ("32", "32-true", "bf16-mixed", "16-mixed")


def hardware_arguments(settings: dict[str, Any], mixes_on_cpu: bool = False) -> dict[str, Any]:
    """The `trainer` settings, with accelerator, devices, strategy and precision decided."""
    arguments = dict(settings)
    gpus, devices = arguments.pop("gpus", None), arguments.get("devices")
    accelerator = arguments.get("accelerator") or "auto"
    require_choice("trainer.accelerator", accelerator, ("auto", "cpu", "gpu", "cuda"))
    available = 0 if accelerator == "cpu" else torch.cuda.device_count()
    if gpus == 0:
        accelerator, gpus = "cpu", 1
    if accelerator == "auto":
        # Lightning's own "auto" would quietly turn a request for GPUs into CPU processes.
        accelerator = "gpu" if available or gpus is not None else "cpu"
    wanted = next(value for value in (gpus, devices, 1) if value is not None)
    devices = _cpu_processes(wanted) if accelerator == "cpu" else _gpus(wanted, available)

    arguments |= {"accelerator": accelerator, "devices": devices}
    nodes = arguments.get("num_nodes", 1)
    require_integer("trainer.num_nodes", nodes)
    processes = nodes * local_processes(arguments)
    if arguments.get("strategy") in (None, "auto"):
        arguments["strategy"] = "ddp" if processes > 1 else "auto"
    if _launched_processes(nodes, processes) == 1 and SLURMEnvironment.detect():
        # Lightning would wait for Slurm to start the other processes, and train on one GPU.
        arguments.setdefault("plugins", LightningEnvironment())
    if arguments.get("precision") is None:
        if accelerator == "cpu":
            fast = mixes_on_cpu and torch.cpu._is_avx512_bf16_supported()
        else:
            fast = torch.cuda.is_bf16_supported(including_emulation=False)
        arguments["precision"] = "bf16-mixed" if fast else "32-true"
    require_choice("trainer.precision", str(arguments["precision"]), _PRECISIONS)
    return arguments


def local_processes(arguments: dict[str, Any]) -> int:
    devices = arguments["devices"]
    return len(devices) if isinstance(devices, list) else devices


def extraction_devices(arguments: dict[str, Any]) -> list[str]:
    """This process's share of the GPUs. Unless a launcher has started the others already, that is all."""
    if arguments["accelerator"] == "cpu":
        return ["cpu"]
    devices = arguments["devices"]
    gpus = [f"cuda:{index}" for index in (devices if isinstance(devices, list) else range(devices))]
    under_srun = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1
    rank = os.environ.get("LOCAL_RANK") or (os.environ.get("SLURM_LOCALID") if under_srun else None)
    return gpus if rank is None else [gpus[int(rank) % len(gpus)]]


def _launched_processes(nodes: int, wanted: int) -> int:
    """How many torchrun or srun has started, which must be all or just this one."""
    if TorchElasticEnvironment.detect():
        launched = int(os.environ["WORLD_SIZE"])
    else:
        # A batch script knows its job's task count too, but only srun starts that many.
        launched = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) if SLURMEnvironment.detect() else 1
    if launched not in (1, wanted):
        raise InputError(
            f"The launcher started {launched} processes, but trainer.num_nodes × trainer.gpus is {wanted}."
        )
    if launched == 1 and nodes > 1 and "MASTER_ADDR" not in os.environ:
        raise InputError(
            f"trainer.num_nodes={nodes} needs a launcher: start each node with torchrun or srun."
        )
    return launched


def _cpu_processes(wanted: Any) -> int:
    require_integer("On the CPU, trainer.gpus counts processes and", wanted, most=256)
    return wanted


def _gpus(wanted: Any, available: int) -> int | list[int]:
    if wanted == -1:
        wanted = max(1, available)
    if isinstance(wanted, list) and wanted:
        for index in wanted:
            require_integer("Each index in trainer.gpus", index, 0)
        needed, count = max(wanted) + 1, len(wanted)
    else:
        require_integer("trainer.gpus, unless it is -1 or a list such as [0,2],", wanted, 0)
        needed = count = wanted
    if not available:
        raise InputError(
            f"trainer.gpus={wanted}, but torch finds no GPU. "
            f"Add trainer.accelerator=cpu to run {count} process{'es' * (count > 1)} on the CPU."
        )
    if needed > available:
        raise InputError(f"trainer.gpus={wanted} needs {needed} GPUs, but torch finds {available}.")
    return wanted
