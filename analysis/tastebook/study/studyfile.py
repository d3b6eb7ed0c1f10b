"""Read a study file into a `StudySpec`, and say what is wrong with it in the user's terms.

The YAML is parsed into a "document" of dicts, lists and text, which pydantic then checks against
`schema`. A study file may come from someone else, so its size is checked before it is expanded.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from tastebook.core.errors import InputError, Problems, suggest
from tastebook.io import limits
from tastebook.io.sources import decode, read_bytes
from tastebook.study.schema import FREE_FORM_KEYS, StudySpec

_Location = tuple[int | str, ...]
"""The keys and list positions that lead to a value, as pydantic reports them."""


def read_study(path: Path, problems: Problems | None = None) -> StudySpec:
    """Return the study in a file.

    With `problems`, faulty keys are reported there and the rest is returned, so that checking can
    go on to the data.
    """
    document = _parse(path)
    context = {"folder": path.parent}
    try:
        return StudySpec.model_validate(document, context=context)
    except ValidationError as error:
        faults = InputError(*explain_errors(error, str(path)))
        if problems is None:
            raise faults from None
        for problem in error.errors():
            _discard(document, problem["loc"])
    try:
        spec = StudySpec.model_validate(document, context=context)
    except ValidationError:  # the study cannot do without a faulty key
        raise faults from None
    with problems.gather():
        raise faults
    return spec


def dump_study(spec: StudySpec) -> bytes:
    """Return a study as YAML with absolute paths, so that it reads the same from any folder."""
    document = spec.model_dump(exclude_unset=True, context="absolute")
    return yaml.safe_dump(document, allow_unicode=True, sort_keys=False).encode()


# Parsing the YAML


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type, so `no`, `007` and `1.10` can be names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Refuse a key that is given twice, where PyYAML would silently keep the last."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f'"{key.value}" is given twice', problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# Of YAML's implicit types, keep only merge keys and null.
_Loader.yaml_implicit_resolvers = {}
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""])


def _parse(path: Path) -> dict[str, Any]:
    """Return a study file's document, once it is known to be of the version that is read here."""
    content = read_bytes(path)
    limits.check(
        str(path), len(content), limits.STUDY_BYTES, "bytes in a study file", "Is this a data file?"
    )
    text, _ = decode(content, str(path))
    document = _without_empty_keys(_load_yaml(text, path))
    if str(document.get("version")) != "1":
        fault = f"is version {document['version']}" if "version" in document else 'has no "version"'
        raise InputError(
            f'{path}: {fault}. This tastebook reads "version: 1"; a later version needs an upgrade.'
        )
    return {**document, "version": 1}


def _load_yaml(text: str, path: Path) -> dict[str, Any]:
    try:
        _check_size(text, str(path))
        document = yaml.load(text, _Loader)
        if not isinstance(document, dict):
            raise InputError(
                f"{path}: not a study file. `tastebook init DIR` writes one; pass a table with "
                "--gold."
            )
        if isinstance(document.get("models"), dict):  # a model may be listed by its name alone
            document["models"] = {name: model or {} for name, model in document["models"].items()}
        _type_free_form_keys(document, text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: {error.problem}. Fix the YAML; quote text that holds : or #."
        ) from None
    except InputError:  # it is a ValueError too, but already says what is wrong
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(
            f"{path}: not a YAML study file ({error}). `tastebook init DIR` writes one."
        ) from None
    return document


def _check_size(text: str, file: str) -> None:
    """Refuse a document that its aliases would make huge, as in the "billion laughs" attack.

    The parser's events are counted, so nothing is expanded.
    """
    # The lists and mappings that have begun but not ended. For each, keep its anchor (the `&name`
    # that an alias repeats it by), and the value of `n_nodes` when it began.
    open_collections: list[tuple[str | None, int]] = []
    size_by_anchor: dict[str | None, int] = {}
    n_nodes = 0
    n_aliases = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            n_aliases += 1
            if event.anchor in size_by_anchor:
                n_nodes += size_by_anchor[event.anchor]
            elif event.anchor in dict(open_collections):  # it holds itself, and so has no end
                n_nodes += limits.YAML_NODES
            else:  # a scalar
                n_nodes += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, n_nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, n_before = open_collections.pop()
            size_by_anchor[anchor] = n_nodes - n_before
        n_nodes += 1
        depth = len(open_collections)
        limits.check(file, depth, limits.NESTING, "levels of nesting", "Flatten the file.")
        limits.check(file, n_aliases, limits.YAML_ALIASES, "YAML aliases", "Write the values out.")
        limits.check(
            file,
            n_nodes,
            limits.YAML_NODES,
            "values once aliases are expanded",
            "Use fewer aliases.",
        )


def _type_free_form_keys(document: dict[str, Any], text: str) -> None:
    """Read `parameters` and each model's `options` again, now with YAML's usual types.

    They have no schema that could turn their text into numbers and booleans.
    """
    loader = yaml.SafeLoader(text)
    top_level = _children(loader, loader.get_single_node())
    if "parameters" in top_level:
        document["parameters"] = loader.construct_object(top_level["parameters"], deep=True)
    if not isinstance(document.get("models"), dict):
        return
    for name, model in _children(loader, top_level.get("models")).items():
        options = _children(loader, model).get("options")
        if options:
            document["models"][name]["options"] = loader.construct_object(options, deep=True)


def _children(loader: yaml.SafeLoader, node: yaml.Node | None) -> dict[str, Any]:
    """Return a mapping's nodes by key, with those that `<<` merges in. Other nodes have none."""
    if not isinstance(node, yaml.MappingNode):
        return {}
    loader.flatten_mapping(node)
    return {key.value: value for key, value in node.value}


def _without_empty_keys(value: Any) -> Any:
    """Return a document without the keys that have nothing after them, which count as absent."""
    if isinstance(value, list):
        return [_without_empty_keys(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    kept: dict[str, Any] = {}
    for key, inner in value.items():
        if key in FREE_FORM_KEYS and isinstance(inner, dict):
            kept[key] = inner
        elif inner is not None:
            kept[key] = _without_empty_keys(inner)
        elif key == "colour":
            # An unquoted #RRGGBB is a YAML comment. Keeping the key makes the schema say so.
            kept[key] = ""
    return kept


# Explaining what the schema refuses


def explain_errors(error: ValidationError, source: str) -> Iterator[str]:
    """Yield a message for each of pydantic's complaints. `source` names the file or the options."""
    for problem in error.errors():
        location = problem["loc"]
        # Leave out list positions, and the names that pydantic gives to a union's members.
        keys = [step for step in location if isinstance(step, str) and "[" not in step]
        dotted = ".".join(keys)
        if problem["type"] == "extra_forbidden":
            key = location[-1]
            under = f" under {'.'.join(keys[:-1])}" if keys[:-1] else ""
            yield f'{source}: unknown key "{key}"{under}. {suggest(key, _allowed_keys(location))}'
        elif problem["type"] == "missing":
            yield f"{source}: {dotted} is required. Add it."
        else:
            value = problem["input"]
            actual = f', not "{value}"' if isinstance(value, str | int | float) else ""
            yield f"{source}: {dotted}: {_reworded(problem['msg'], keys)}{actual}."


def _reworded(message: str, keys: list[str]) -> str:
    """Return one of pydantic's messages in the terms of a YAML file."""
    if keys and keys[-1] == "colour":
        return 'should be "#RRGGBB", with the quotes'
    message = message.removeprefix("Value error, ").replace("Input should be", "should be")
    return re.sub(r"a valid dictionary.*", "a mapping of `key: value` lines", message)


def _allowed_keys(location: _Location) -> list[str]:
    """Return the keys that the schema allows beside the last one of `location`."""
    section: type[BaseModel] = StudySpec
    for step in location[:-1]:
        if step in section.model_fields:  # other steps are the user's names, or list positions
            annotation = section.model_fields[str(step)].annotation
            section = next(_sections_in(annotation), section)
    return list(section.model_fields)


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """Yield the schema's classes within a type, such as `ModelSpec` in `dict[Name, ModelSpec]`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)


def _discard(document: dict[str, Any], location: _Location) -> None:
    """Remove the innermost key on the way to a faulty value."""
    value: Any = document
    parent = None
    key = None
    for step in location:
        if isinstance(value, dict) and step in value:
            parent = value
            key = step
            value = value[step]
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
    if parent is not None:
        del parent[key]
