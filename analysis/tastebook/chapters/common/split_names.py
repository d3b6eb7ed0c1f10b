"""Name a split inside a sentence."""

from tastebook.core.data import ALL
from tastebook.subset import Subset


def for_split(subset: Subset, name: str | None = None) -> str:
    """Return, say, "for seen users on London", for a subset's split or for the one named."""
    dataset = subset.info.label(subset.dataset.name)
    name = name or subset.split
    if name is None or name == ALL:
        return f"on {dataset}"
    label = subset.info.label(name)
    if label.endswith(" users") and "," not in label:
        return f"for {label} on {dataset}"
    return f"on the “{label}” split of {dataset}"
