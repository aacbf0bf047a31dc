"""From videos to features, through a cache. Decoders and networks are imported when they are needed."""

from tallib.extractors.names import DEFAULT_EXTRACTORS, extractor_names

__all__ = ["DEFAULT_EXTRACTORS", "extractor_names"]
