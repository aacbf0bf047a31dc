"""Reading a composed config."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from hydra.utils import get_object
from omegaconf import DictConfig, ListConfig, OmegaConf

from tallib.data import PreparedData, Split, prepare
from tallib.data.loading import memory_budget
from tallib.errors import InputError
from tallib.formats.folder import locate
from tallib.garbage import collection_paused

_SPLIT_KEYS = [field.name for field in fields(Split)]
_LOADER_KEYS = ["batch_size", "augment", "num_workers", "protocol"]


def plain(node: DictConfig) -> dict[str, Any]:
    """Built-in values only, with interpolations resolved: a checkpoint must hold no config objects."""
    if missing := sorted(OmegaConf.missing_keys(node)):
        raise InputError(f"Add {' and '.join(f'{key}=...' for key in missing)} to the command.")
    return OmegaConf.to_container(node, resolve=True)  # type: ignore[return-value]


def paths(value: object) -> str | list[str]:
    """A path or a list of them, as text: Hydra reads a name such as 12 as a number. Null is no paths."""
    if value is None or isinstance(value, ListConfig):
        return [str(each) for each in value or ()]
    return str(value)


def target_and_settings(
    node: DictConfig, group: str, others: Iterable[str] = ()
) -> tuple[Any, dict[str, Any]]:
    """The callable that `_target_` names and its arguments, without the keys in `others`."""
    settings = {key: value for key, value in plain(node).items() if key not in others}
    try:
        target = get_object(settings.pop("_target_"))
    except (ImportError, KeyError) as error:
        raise InputError(f"{group}._target_ does not name anything importable: {error}") from error
    require_arguments(target, settings, group)
    return target, settings


def require_arguments(target: Callable[..., Any], settings: dict[str, Any], group: str) -> None:
    try:
        inspect.signature(target).bind_partial(**settings)
    except TypeError as error:
        raise InputError(f"The settings of {group} do not fit {target.__name__}: {error}.") from error


def read_data(
    config: DictConfig, processes: int, *, split: Split | None = None, test_only: bool = False
) -> PreparedData:
    """Read, split and check. `split` fills in the split settings that the config leaves at null."""
    reader, arguments = target_and_settings(
        config.data, "data", [*_SPLIT_KEYS, *_LOADER_KEYS, "class_scores"]
    )
    split = replace(split or Split(), **_given(config.data, _SPLIT_KEYS))
    with collection_paused(for_good=True):
        data = prepare(reader(**arguments), split, test_only=test_only, memory=memory_budget(processes))
    root = Path(str(arguments.get("root", "."))).expanduser()
    if class_scores := locate(root, config.data.get("class_scores")):
        data = data.with_class_scores(class_scores)
    record(config.data, asdict(split))
    return data


def loader_settings(config: DictConfig) -> dict[str, Any]:
    return _given(config.data, _LOADER_KEYS)


def record(node: DictConfig, values: dict[str, Any]) -> None:
    """Write the values that were chosen into the config, which the run then saves."""
    for key, value in values.items():
        if key in node:
            node[key] = value


def _given(node: DictConfig, keys: Iterable[str]) -> dict[str, Any]:
    return {key: node[key] for key in keys if node.get(key) is not None}
