"""A run's settings, from a preset, then a YAML file, then `key=value` overrides."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cgilightning.errors import UserError
from cgilightning.runs.checks import DEFAULTS, check, flattened
from cgilightning.runs.schema import Config

DEFAULT_PRESET = "guided"
_NULLS = ("null", "None", "~", "")
_OPTIONAL = {key for key, value in DEFAULTS.items() if value is None} | {"batch.size"}
# Every step costs a softmax over the vocabulary, so a large corpus must not have many more steps.
_STEPS_AN_EPOCH, _SMALLEST_BATCH, _LARGEST_BATCH = 500, 128, 2048


class _Setting(NamedTuple):
    key: str
    value: Any
    origin: str = ""  # "file:line: "


def preset_names() -> list[str]:
    names = (file.name for file in files("cgilightning.conf").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def parse_overrides(arguments: Iterable[str]) -> dict[str, str]:
    """Values stay text until the schema types them, so a path like `010` or `a #b` survives."""
    overrides = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise UserError(f"expected key=value, not {argument!r}")
        overrides[key] = value
    return overrides


def load_config(
    source: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None
) -> Config:
    """`source` names a preset or a YAML file. The keys of `overrides` may be dotted or nested."""
    settings = [_Setting(*item) for item in flattened(dict(overrides or {}))]
    if source is not None and source not in preset_names():
        if not Path(source).is_file():
            raise UserError(
                f"{source} is neither a file nor a preset ({', '.join(preset_names())})"
            )
        settings = [*_read(Path(source).read_bytes(), str(source)), *settings]
    elif source is not None:
        settings.insert(0, _Setting("preset", source))

    config = OmegaConf.structured(Config(preset=DEFAULT_PRESET))
    for setting in [*_preset_settings(settings), *settings]:
        _apply(config, setting)
    try:
        resolved = cast(Config, OmegaConf.to_object(config))
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {_first_line(error)}") from None
    check(resolved)
    return resolved


def fitted_to(config: Config, sentences: int) -> Config:
    """With a batch size for a corpus of so many sentences, if none was set."""
    grown = min(max(_SMALLEST_BATCH, -(-sentences // _STEPS_AN_EPOCH)), _LARGEST_BATCH)
    return replace(config, batch=replace(config.batch, size=config.batch.size or grown))


def as_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(OmegaConf.structured(config)).rstrip("\n")


def _preset_settings(settings: list[_Setting], default: str = DEFAULT_PRESET) -> list[_Setting]:
    """The settings of the preset that these name, after those of the preset that it builds on."""
    _, name, origin = next((s for s in settings[::-1] if s.key == "preset"), _Setting("", default))
    if not name:
        return []
    if name not in preset_names():
        raise UserError(f"{origin}unknown preset {name!r}: choose from {', '.join(preset_names())}")
    own = _read((files("cgilightning.conf") / f"{name}.yaml").read_bytes(), name)
    return [*_preset_settings(own, default=""), *own, _Setting("preset", name)]


def compose_yaml(content: bytes, name: str) -> yaml.Node:
    """A file's nodes, which know their lines and whose values are still text."""
    try:
        root = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{name}:{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise UserError(f"{name}: the file must be UTF-8 text") from None
    if root is None:
        raise UserError(f"{name} is empty")
    return root


def _read(content: bytes, name: str) -> list[_Setting]:
    root = compose_yaml(content, name)
    if not isinstance(root, yaml.MappingNode):
        raise UserError(
            f"{name} is no config file of `key: value` lines; for a corpus, use data.train={name}"
        )
    settings = list(_walk(root, name, ""))
    for index, (key, _, origin) in enumerate(settings):
        if any(earlier.key == key for earlier in settings[:index]):
            raise UserError(f"{origin}{key} is set twice")
    return settings


def _walk(mapping: yaml.MappingNode, name: str, prefix: str) -> Iterator[_Setting]:
    sections = {key.partition(".")[0] for key in DEFAULTS if "." in key}
    for key_node, node in mapping.value:
        key, origin = f"{prefix}{key_node.value}", f"{name}:{key_node.start_mark.line + 1}: "
        if isinstance(node, yaml.MappingNode) and not prefix:
            yield from _walk(node, name, f"{key}.")
        elif key in sections and node.value == "":
            continue  # a section whose lines are all commented out
        elif isinstance(node, yaml.ScalarNode):
            yield _Setting(key, node.value, origin)
        elif all(isinstance(item, yaml.ScalarNode) for item in node.value):
            yield _Setting(key, [item.value for item in node.value], origin)
        else:
            raise UserError(f"{origin}{key} must be a single value or a list of values")


def _apply(config: DictConfig, setting: _Setting) -> None:
    key, value, origin = setting
    if key not in DEFAULTS:
        raise UserError(f"{origin}unknown key {key}; did you mean {_nearest_key(key)}?")
    if isinstance(DEFAULTS[key], list):
        value = _as_list(value)
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif key in _OPTIONAL and value in _NULLS:
        value = None
    try:
        OmegaConf.update(config, key, value, merge=False)
    except OmegaConfBaseException as error:
        raise UserError(f"{origin}{key}: {_first_line(error)}") from None


def _as_list(value: Any) -> list[str]:
    if value is None or value in _NULLS:
        return []
    if isinstance(value, list | tuple):
        return [str(item) for item in value]
    text = str(value)
    if text.startswith("[") and text.endswith("]") and not Path(text).exists():
        return [item.strip().strip("'\"") for item in text[1:-1].split(",") if item.strip()]
    return [text]


def _nearest_key(key: str) -> str:
    def likeness(known: str) -> float:
        # A right name in the wrong section, or in none, is as good as a near miss.
        pairs = [(key, known), (key.rpartition(".")[2], known.rpartition(".")[2])]
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return max(DEFAULTS, key=likeness)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
