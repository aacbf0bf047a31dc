"""From names to extractors, through a fixed table."""

import gc
from functools import lru_cache
from importlib import import_module

from tallib.extractors.base import Extractor, Options
from tallib.extractors.names import parse_name
from tallib.structures import Extraction

# Imported on use: torch, timm and transformers take seconds each.
_CLASSES = {
    "appearance": ("weight_free", "Appearance"),
    "motion": ("weight_free", "Motion"),
    "logmel": ("weight_free", "LogMel"),
    "image": ("timm_models", "ImageModel"),
    "flow": ("timm_models", "FlowModel"),
    "video": ("hub_models", "VideoModel"),
    "audio": ("hub_models", "AudioModel"),
}


@lru_cache(maxsize=1)
def build_extractors(extraction: Extraction, devices: tuple[str, ...]) -> list[Extractor]:
    """The latest set stays loaded, for a program that predicts one video after another."""
    options, extractors = Options(extraction.rate, extraction.crops, devices), []
    for name in map(parse_name, extraction.extractors):
        module, class_name = _CLASSES[name.kind]
        kind = getattr(import_module(f"tallib.extractors.{module}"), class_name)
        extractors.append(kind(name, options) if name.model else kind(options))
    return extractors


def release_extractors() -> None:
    """Free their memory for training."""
    build_extractors.cache_clear()
    gc.collect()
