"""Reading YAML so that ids keep their spelling and no file can exhaust the machine."""

from pathlib import Path
from typing import Any

import yaml

from swmm_gym.errors import ConfigError
from swmm_gym.files import decode, read_bytes

MAX_MEGABYTES = 5
MAX_DEPTH = 30
MAX_VALUES = 1_000_000


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves scalars as text for the schema to type: YAML would turn the ids 010 and NO into
    8 and False."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is repeated", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)


def read_yaml(path: Path) -> dict[str, Any]:
    text = decode(read_bytes(path, MAX_MEGABYTES))
    try:
        _check_limits(text)
        document = yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ConfigError(f"{path}: " + str(error).replace('in "<unicode string>", ', "")) from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must hold `key: value` lines, starting with inp_file")
    return document


def _check_limits(text: str) -> None:
    """Count values as they would be with every alias expanded."""
    values = 0
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            sizes[anchor] = values - values_before
        if len(open_collections) > MAX_DEPTH:
            raise yaml.YAMLError(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise yaml.YAMLError(f"expands past the limit of {MAX_VALUES:,} values")
