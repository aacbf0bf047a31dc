"""Results as pictures."""

from tallib.report.rendering import render_tubes

__all__ = ["render_tubes"]
