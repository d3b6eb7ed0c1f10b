"""Read a study file, and put what is wrong with it in the user's terms."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from tastebook.core.errors import InputError, Problems, suggest
from tastebook.io import limits
from tastebook.io.sources import decode, read_bytes
from tastebook.study.schema import StudySpec


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type, so that `no`, `007` and `1.10` can be names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f'"{key.value}" is given twice', problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(~|null|)$"), ["~", "n", ""])


def _check_size(text: str, place: str) -> None:
    """Measure the document as its aliases would expand it, without expanding them."""
    open_nodes: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    nodes = aliases = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            aliases += 1
            nodes += sizes.get(
                event.anchor, limits.YAML_NODES if event.anchor in dict(open_nodes) else 1
            )
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, nodes))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = nodes - before
        nodes += 1
        limits.check(
            place, len(open_nodes), limits.NESTING, "levels of nesting", "Flatten the file."
        )
        limits.check(place, aliases, limits.YAML_ALIASES, "YAML aliases", "Write the values out.")
        limits.check(
            place,
            nodes,
            limits.YAML_NODES,
            "values once aliases are expanded",
            "Use fewer aliases.",
        )


def _prune(value: Any) -> Any:
    """Treat a key with nothing after it as absent, but for a colour: an unquoted #RRGGBB is a YAML comment."""
    if isinstance(value, dict):
        return {
            key: inner
            if key in ("options", "parameters") and isinstance(inner, dict)
            else ""
            if inner is None
            else _prune(inner)
            for key, inner in value.items()
            if inner is not None or key == "colour"
        }
    return [_prune(inner) for inner in value] if isinstance(value, list) else value


def _type_free_keys(document: dict[str, Any], text: str) -> None:
    """A predictor's options and a notebook's parameters have no schema, so they take YAML's usual types."""
    loader = yaml.SafeLoader(text)
    top, models = _entries(loader, loader.get_single_node()), document.get("models")
    if "parameters" in top:
        document["parameters"] = loader.construct_object(top["parameters"], deep=True)
    for name, model in (
        _entries(loader, top.get("models")).items() if isinstance(models, dict) else ()
    ):
        if options := _entries(loader, model).get("options"):
            document["models"][name]["options"] = loader.construct_object(options, deep=True)


def _entries(loader: yaml.SafeLoader, node: Any) -> dict[str, Any]:
    if not isinstance(node, yaml.MappingNode):
        return {}
    loader.flatten_mapping(node)
    return {key.value: value for key, value in node.value}


def _parse(path: Path) -> dict[str, Any]:
    content = read_bytes(path)
    limits.check(
        str(path), len(content), limits.STUDY_BYTES, "bytes in a study file", "Is this a data file?"
    )
    text, _ = decode(content, str(path))
    try:
        _check_size(text, str(path))
        document = yaml.load(text, _Loader)
        if isinstance(document, dict) and isinstance(document.get("models"), dict):
            document["models"] = {name: model or {} for name, model in document["models"].items()}
        if isinstance(document, dict):
            _type_free_keys(document, text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: {error.problem}. Fix the YAML; quote text that holds : or #."
        ) from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(
            f"{path}: not a YAML study file ({error}). `tastebook init DIR` writes one."
        ) from None
    if not isinstance(document, dict):
        raise InputError(
            f"{path}: not a study file. `tastebook init DIR` writes one; pass a table with --gold."
        )
    document = _prune(document)
    if str(document.get("version")) != "1":
        found = f"is version {document['version']}" if "version" in document else 'has no "version"'
        raise InputError(
            f'{path}: {found}. This tastebook reads "version: 1"; a later version needs an upgrade.'
        )
    return {**document, "version": 1}


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)


def _known_keys(location: tuple[int | str, ...]) -> list[str]:
    section: type[BaseModel] = StudySpec
    for step in location[:-1]:
        if step in section.model_fields:
            section = next(_sections(section.model_fields[str(step)].annotation), section)
    return list(section.model_fields)


def describe(error: ValidationError, place: str) -> Iterator[str]:
    for problem in error.errors():
        location, given = problem["loc"], problem["input"]
        keys = [str(step) for step in location if isinstance(step, str) and "[" not in step]
        if problem["type"] == "extra_forbidden":
            under = f" under {'.'.join(keys[:-1])}" if keys[:-1] else ""
            yield f'{place}: unknown key "{location[-1]}"{under}. {suggest(location[-1], _known_keys(location))}'
        elif problem["type"] == "missing":
            yield f"{place}: {'.'.join(keys)} is required. Add it."
        else:
            message = (
                problem["msg"].removeprefix("Value error, ").replace("Input should be", "should be")
            )
            message = re.sub(r"a valid dictionary.*", "a mapping of `key: value` lines", message)
            message = 'should be "#RRGGBB", with the quotes' if keys[-1:] == ["colour"] else message
            found = f', not "{given}"' if isinstance(given, str | int | float) else ""
            yield f"{place}: {'.'.join(keys)}: {message}{found}."


def _discard(document: Any, location: tuple[int | str, ...]) -> None:
    """Remove the innermost key on the way to a faulty value."""
    holder, key = None, None
    for step in location:
        if isinstance(document, dict) and step in document:
            holder, key, document = document, step, document[step]
        elif isinstance(document, list) and isinstance(step, int) and step < len(document):
            document = document[step]
    if holder is not None:
        del holder[key]


def dump_study(spec: StudySpec) -> bytes:
    """Write a study with absolute paths, so that it reads the same from any folder."""
    return yaml.safe_dump(
        spec.model_dump(exclude_unset=True, context="absolute"), allow_unicode=True, sort_keys=False
    ).encode()


def read_study(path: Path, problems: Problems | None = None) -> StudySpec:
    """Read a study file. With `problems`, faulty keys go there and the rest is returned, so that checking can go on."""
    document, context = _parse(path), {"folder": path.parent}
    try:
        return StudySpec.model_validate(document, context=context)
    except ValidationError as error:
        faults = InputError(*describe(error, str(path)))
        if problems is None:
            raise faults from None
        for problem in error.errors():
            _discard(document, problem["loc"])
    try:
        spec = StudySpec.model_validate(document, context=context)
    except ValidationError:
        raise faults from None
    with problems.gather():
        raise faults
    return spec
