"""Results as pictures."""

from tallib.report.heat import render_heat
from tallib.report.tubes import render_tubes

__all__ = ["render_heat", "render_tubes"]
