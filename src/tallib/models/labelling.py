"""From proposals and the classifier's curves to labelled segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tallib.errors import require_integer, require_positive
from tallib.models.merging import Merged
from tallib.ops import means_between, soft_nms
from tallib.structures import Segments


@dataclass(frozen=True)
class Labelling:
    top_classes: int
    """How many classes a proposal is given."""
    sigma: float
    """Of the Soft-NMS within each class."""

    def __post_init__(self) -> None:
        require_integer("top_classes", self.top_classes)
        require_positive("label_nms_sigma", self.sigma)

    def __call__(self, merged: Merged, class_names: Sequence[str]) -> Segments:
        """As many labelled segments as there are proposals, best first."""
        proposals = merged.proposals
        logits = means_between(merged.curves, merged.steps.to_positions(proposals.bounds))
        probabilities = softmax(logits, axis=1)[:, :-1]
        top = min(self.top_classes, len(class_names))
        classes = np.argpartition(-probabilities, top - 1, axis=1)[:, :top].ravel()
        rows = np.arange(len(proposals)).repeat(top)
        # Proposals overlap for the sake of recall, but a second detection of one action is a false one.
        scores = proposals.scores[rows] * probabilities[rows, classes]
        picks, scores = soft_nms(
            proposals.bounds[rows], scores, sigma=self.sigma, limit=len(proposals), groups=classes
        )
        return Segments(proposals.bounds[rows[picks]], scores, np.array(class_names, object)[classes[picks]])
