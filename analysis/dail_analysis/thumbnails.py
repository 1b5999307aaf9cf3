"""What each component stands for: a few of the exemplars that it holds in the final memory."""

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image

from dail_analysis.lineage import Lineage

EXEMPLARS_SHOWN = 6
SIDE = 48


def component_strips(
    exemplars: Mapping[str, Any], lineages: Mapping[str, Lineage], session: int
) -> dict[str, dict[str, str]]:
    """For each class, a picture of each component as a data URI, under its caption."""
    classes = list(lineages)  # in the order of their labels
    strips: dict[str, dict[str, str]] = {}
    if exemplars["pixels"].ndim == 2:  # feature vectors have no picture
        return strips
    for label, component in np.unique(np.column_stack([exemplars["labels"], exemplars["components"]]), axis=0):
        members = np.flatnonzero((exemplars["labels"] == label) & (exemplars["components"] == component))
        strip = Image.fromarray(np.hstack(list(exemplars["pixels"][members[:EXEMPLARS_SHOWN]])))
        strip.thumbnail((SIDE * EXEMPLARS_SHOWN, SIDE))
        content = io.BytesIO()
        strip.save(content, "PNG")
        uri = f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
        number = lineages[classes[label]].number(session, int(component))
        strips.setdefault(classes[label], {})[f"#{number}: {len(members)} in memory"] = uri
    return strips
