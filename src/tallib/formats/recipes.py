"""The folder of configs, and a recipe read without Hydra."""

from pathlib import Path
from typing import Any

import yaml

from tallib.errors import InputError
from tallib.formats.files import read_text


def config_folder() -> Path:
    """conf/ inside the installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "conf" if (package / "conf").is_dir() else package.parents[1] / "conf"


def read_recipe(model: str, name: str | Path) -> dict[str, Any]:
    """One of ours for that model, by its dataset, or a file of the same form."""
    ours = {
        path.stem.removeprefix(f"{model}_"): path for path in config_folder().glob(f"recipe/{model}_*.yaml")
    }
    published = {key: path for key, path in ours.items() if "\ntrained_on:" in read_text(path)}
    path = published.get(str(name).casefold().removeprefix(f"{model}_")) or Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"there is no recipe {name}. Name {', '.join(sorted(published))} or a .yaml file.")
    try:
        content = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict) or not isinstance(content.get("model"), dict):
        raise InputError(f"{path} needs a section model:, as {next(iter(published.values()))} has.")
    return content
