"""A run's settings, from a preset, then a YAML file, then `key=value` overrides."""

from __future__ import annotations

import ast
import difflib
import os
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple, cast

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from cgilightning.errors import UserError
from cgilightning.runs.schema import DEFAULTS, RUN_KINDS, VERSION_1_PARTS, Config, RunConfig
from cgilightning.settings import PartSettings, Registry, check_ranges, declared, flattened

DEFAULT_PRESET = "guided"
_NULLS = ("null", "None", "~", "")


class _Setting(NamedTuple):
    key: str
    value: Any
    origin: str = ""  # "file:line: "


def preset_names() -> list[str]:
    names = (file.name for file in files("cgilightning.conf").iterdir())
    return sorted({*RUN_KINDS, *(name[:-5] for name in names if name.endswith(".yaml"))})


def parse_overrides(arguments: Iterable[str]) -> dict[str, Any]:
    """Values stay text until the schema types them, so a path like `010` or `a #b` survives."""
    overrides: dict[str, Any] = {}
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise UserError(f"expected key=value, not {argument!r}")
        # `wandb agent` writes a section of nested parameters as Python does: {'lr': 0.01}.
        if value.startswith("{'"):
            with suppress(ValueError, SyntaxError):
                value = ast.literal_eval(value)
        overrides.update(flattened({key: value}))
    return overrides


def load_config(
    source: str | os.PathLike[str] | None = None, overrides: Mapping[str, Any] | None = None
) -> Any:
    """The `RunConfig` of the preset's kind of run.

    `source` names a preset or a YAML file. The keys of `overrides` may be dotted or nested.
    """
    settings = [_Setting(*item) for item in flattened(dict(overrides or {}))]
    if source is not None and source not in preset_names():
        if not Path(source).is_file():
            raise UserError(
                f"{source} is neither a file nor a preset ({', '.join(preset_names())})"
            )
        settings = [*_read(Path(source).read_bytes(), str(source)), *settings]
    elif source is not None:
        settings.insert(0, _Setting("preset", source))

    inherited = _preset_settings(settings)
    defaults = _defaults([*inherited, *settings])
    known, config = _known(defaults), OmegaConf.structured(defaults)
    # A preset's settings for its own model are left behind when another model is chosen.
    for setting in [*(setting for setting in inherited if setting.key in known), *settings]:
        if setting.key in known:
            _apply(config, setting, known[setting.key])
        elif not _is_idle_default(setting, defaults):
            raise UserError(_refusal(setting, defaults, inherited[-1].value))
    try:
        resolved = cast(RunConfig, OmegaConf.to_object(config))
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {_first_line(error)}") from None
    check_ranges(resolved)
    resolved.check()
    return resolved


def as_yaml(config: RunConfig) -> str:
    return OmegaConf.to_yaml(OmegaConf.structured(config)).rstrip("\n")


def _preset_settings(settings: list[_Setting], default: str = DEFAULT_PRESET) -> list[_Setting]:
    """The settings of the preset that these name, after those of the preset that it builds on."""
    _, name, origin = next((s for s in settings[::-1] if s.key == "preset"), _Setting("", default))
    if not name and not default:
        return []
    if name not in preset_names():
        raise UserError(f"{origin}unknown preset {name!r}: choose from {', '.join(preset_names())}")
    file = files("cgilightning.conf") / f"{name}.yaml"
    own = _read(file.read_bytes(), name) if file.is_file() else []
    return [*_preset_settings(own, default=""), *own, _Setting("preset", name)]


def _defaults(settings: list[_Setting]) -> RunConfig:
    """Of the kind of run, the model, the guide and the objective that these settings choose."""
    last = {setting.key: setting for setting in settings}

    def part(section: str, registry: Registry, default: str) -> PartSettings:
        key, kind, origin = last.get(f"{section}.kind", _Setting(f"{section}.kind", default))
        try:
            return registry.settings(kind)
        except UserError as error:
            raise UserError(f"{origin}{key} {error}") from None

    presets = [setting.value for setting in settings if setting.key == "preset"]
    kinds = [RUN_KINDS[name] for name in _ancestry(presets[-1]) if name in RUN_KINDS]
    return (pkgutil.resolve_name(kinds[-1]) if kinds else Config).defaults(part)


def _ancestry(preset: str) -> list[str]:
    return [value for key, value, _ in _preset_settings([], preset) if key == "preset"]


def _known(defaults: RunConfig) -> dict[str, Any]:
    """The default of each key that has an effect."""
    unread = defaults.unread_keys()
    return {key: value for key, _, value in declared(defaults) if key not in unread}


def _is_idle_default(setting: _Setting, defaults: RunConfig) -> bool:
    """A stored config.yaml also lists keys that its run did not read, each at its default."""
    own = {key: value for key, _, value in declared(defaults)}
    for listed in (own, VERSION_1_PARTS):
        if setting.key in listed:
            default, text = listed[setting.key], str(setting.value)
            with suppress(ValueError, TypeError):
                if text in _NULLS if default is None else text.lower() == str(default).lower():
                    return True
                if float(text) == default:
                    return True
    return False


def _refusal(setting: _Setting, defaults: RunConfig, preset: str) -> str:
    key, _, origin = setting
    takers = [
        name for name in preset_names() if key in _known(_defaults(_preset_settings([], name)))
    ]
    if preset in takers:
        return f"{origin}{key} would have no effect on the model and the guide that were chosen"
    if takers:
        where = f"it is for {', '.join(takers)}"
        return f"{origin}{key} would have no effect under preset {preset}: {where}"
    return f"{origin}unknown key {key}; did you mean {_nearest(key, _known(defaults))}?"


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
        if isinstance(node, yaml.MappingNode) and prefix.count(".") < 2:
            yield from _walk(node, name, f"{key}.")
        elif key in sections and node.value == "":
            continue  # a section whose lines are all commented out
        elif isinstance(node, yaml.ScalarNode):
            yield _Setting(key, node.value, origin)
        elif all(isinstance(item, yaml.ScalarNode) for item in node.value):
            yield _Setting(key, [item.value for item in node.value], origin)
        else:
            raise UserError(f"{origin}{key} must be a single value or a list of values")


def _apply(config: DictConfig, setting: _Setting, default: Any) -> None:
    key, value, origin = setting
    if isinstance(value, type) and key.endswith(".kind"):
        value = default  # the class's name
    elif isinstance(default, list):
        value = _as_list(value)
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif value in _NULLS:
        with suppress(OmegaConfBaseException):  # unless the key cannot be unset
            return OmegaConf.update(config, key, None, merge=False)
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


def _nearest(key: str, keys: Iterable[str]) -> str:
    def likeness(known: str) -> float:
        # A right name in the wrong section, or in none, is as good as a near miss.
        pairs = [(key, known), (key.rpartition(".")[2], known.rpartition(".")[2])]
        return sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    return max(keys, key=likeness)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
