"""Reading a sweep file in W&B's format."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from cgilightning.errors import UserError
from cgilightning.experiments.distributions import Distribution
from cgilightning.runs.config import compose_yaml, parse_overrides
from cgilightning.runs.schema import RUN_KINDS

# The folder cannot be imported, but it lies beside the presets in a checkout and in the wheel.
SHIPPED = Path(str(files("cgilightning.conf"))).parent / "sweeps"

_READ = ("method", "parameters", "command", "run_cap")
_FOR_WANDB = ("program", "metric", "name", "description", "project", "entity", "early_terminate")
_VARIABLE = re.compile(r"\$\{envvar:([A-Z0-9_]*)\}")


@dataclass(frozen=True)
class SweepFile:
    name: str
    method: str
    parameters: dict[str, Distribution]
    run_cap: int | None
    # What `command` passes to `cgilightning train`: a preset or file, and settings.
    source: str | None
    settings: dict[str, str]


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def read_sweep(file: str | os.PathLike[str], overrides: Mapping[str, Any]) -> SweepFile:
    """`file` is a path or a shipped file's name. Keys in `overrides` are left out of the result."""
    path = SHIPPED / f"{file}.yaml" if file in shipped_names() else Path(file)
    if not path.exists() or path.is_dir():
        raise UserError(f"{file} is neither a file nor a sweep ({', '.join(shipped_names())})")
    reader = _Reader(str(file))
    top = reader.entries(compose_yaml(path.read_bytes(), reader.name), "a sweep file")
    for key, node in top.items():
        if key not in _READ + _FOR_WANDB:
            raise reader.error(node, f"unknown key {key}; training keys go under parameters")
    if "parameters" not in top or "method" not in top:
        raise UserError(f"{file}: a sweep file needs `method` (grid or random) and `parameters`")
    method = reader.plain(top["method"])
    if method not in ("grid", "random"):
        advice = "; run it with `wandb sweep` and `wandb agent`" if method == "bayes" else ""
        raise reader.error(top["method"], f"method must be grid or random, not {method}{advice}")
    parameters = dict(reader.parameters(top["parameters"], method))
    source, settings = reader.command(top.get("command"), {*parameters, *overrides})
    return SweepFile(
        name=path.stem,
        method=method,
        parameters={key: value for key, value in parameters.items() if key not in overrides},
        run_cap=reader.run_cap(top.get("run_cap")),
        source=source,
        settings=settings,
    )


class _Reader:
    """Values stay text until the config's schema types them, so `1e-3` and `010` both survive."""

    def __init__(self, name: str) -> None:
        self.name = name

    def error(self, node: yaml.Node, cause: object) -> UserError:
        return UserError(f"{self.name}:{node.start_mark.line + 1}: {cause}")

    def entries(self, node: yaml.Node, what: str) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self.error(node, f"{what} must hold `key: value` lines")
        entries: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if str(key.value) in entries:
                raise self.error(key, f"{key.value} is set twice")
            entries[str(key.value)] = value
        return entries

    def plain(self, node: yaml.Node, depth: int = 2) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value
        if isinstance(node, yaml.MappingNode) or not depth:
            raise self.error(node, "expected a value or a list; for a section, use dotted keys")
        return [self.plain(item, depth - 1) for item in node.value]

    def parameters(
        self, node: yaml.Node, method: str, section: str = ""
    ) -> Iterator[tuple[str, Distribution]]:
        for name, child in self.entries(node, "parameters").items():
            key = f"{section}{name}"
            if not isinstance(child, yaml.MappingNode):
                raise self.error(child, f"write {key}: {{value: X}} or {key}: {{values: [X, Y]}}")
            fields = self.entries(child, key)
            if list(fields) == ["parameters"] and not section:
                yield from self.parameters(fields["parameters"], method, f"{key}.")
                continue
            spec = {field: self.plain(value) for field, value in fields.items()}
            try:
                distribution = Distribution(spec)
                if method == "grid":
                    distribution.grid()
            except UserError as error:
                raise self.error(child, f"{key}: {error}") from None
            yield key, distribution

    def run_cap(self, node: yaml.Node | None) -> int | None:
        if node is None:
            return None
        if not str(node.value).isdecimal() or int(node.value) < 1:
            raise self.error(node, "run_cap must be a whole number, at least 1")
        return int(node.value)

    def command(self, node: yaml.Node | None, given: set[str]) -> tuple[str | None, dict[str, str]]:
        """The command is never executed: only the arguments of `train` are taken from it."""
        if node is None:
            return None, {}
        words = self.plain(node, depth=1)
        if not isinstance(words, list) or "train" not in words:
            raise self.error(node, "command must be a list that runs `cgilightning train`")

        def expand(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                key, equals, _ = match.string.partition("=")
                other = f", or add {key}=VALUE" if equals else ""
                raise self.error(node, f"set the environment variable {match[1]}{other}")
            return os.environ[match[1]]

        arguments = [
            _VARIABLE.sub(expand, word)
            for word in words[words.index("train") + 1 :]
            if not word.startswith("${args") and word.partition("=")[0] not in given
        ]
        if (kind := words[words.index("train") - 1]) in RUN_KINDS:  # as in `tsg train`
            arguments.append(f"preset={kind}")
        source = arguments.pop(0) if arguments and "=" not in arguments[0] else None
        try:
            return source, parse_overrides(arguments)
        except UserError as error:
            raise self.error(node, error) from None
