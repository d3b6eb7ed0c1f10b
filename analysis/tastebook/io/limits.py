"""Sizes past which input is refused at once. docs/inputs.md lists them for users."""

from tastebook.core.errors import InputError

ROWS = 100_000_000
COLUMNS = 20_000
UNPACKED_BYTES = 4 << 30
STUDY_BYTES = 1 << 20
NESTING = 32
YAML_ALIASES = 1_000
YAML_NODES = 100_000
RANKED_ITEMS = 200
RANKED_PAIRS = 10_000_000
DIMENSIONS = 200
MODELS = 200
GROUPS = 200
FEW_SHOT_TABLES = 2_000


def check(place: str, amount: int, limit: int, what: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{place}: more than {limit:,} {what}, which is the limit. {remedy}")
