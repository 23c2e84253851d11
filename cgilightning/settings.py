"""Declaring settings, and the parts of a run that a user can replace with a class of their own."""

from __future__ import annotations

import hashlib
import math
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, is_dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from cgilightning.errors import UserError


def setting(
    default: Any,
    *,
    least: float | None = None,
    most: float = math.inf,
    choices: Sequence[Any] = (),
    incidental: bool = False,
    on_request: bool = False,
    help: str = "",
) -> Any:
    """A dataclass field, with the values that it may take.

    An `incidental` setting says only where and how a run is done, and not what it learns.
    One that is `on_request` is refused unless the run's model reads it: see `Config.unread_keys`.
    """
    about = {"least": least, "most": most, "choices": choices, "help": help}
    about |= {"incidental": incidental, "on_request": on_request}
    if isinstance(default, list):
        return field(default_factory=default.copy, metadata=about)
    return field(default=default, metadata=about)


def declared(settings: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any], Any]]:
    """The dotted key, the field and the value of each setting in nested dataclasses."""
    for each in fields(settings):
        value = getattr(settings, each.name)
        if is_dataclass(value):
            yield from declared(value, f"{prefix}{each.name}.")
        else:
            yield f"{prefix}{each.name}", each, value


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested mappings as dotted keys."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def check_ranges(settings: Any) -> None:
    for key, each, value in declared(settings):
        if value is None:
            continue
        if (choices := each.metadata.get("choices")) and value not in choices:
            raise UserError(f"{key} must be one of {', '.join(map(str, choices))}, not {value!r}")
        least, most = each.metadata.get("least"), each.metadata.get("most", math.inf)
        if least is None and most == math.inf:
            continue
        least = -math.inf if least is None else least
        if not least <= value <= most or value == math.inf:
            bounds = (
                f"be at least {least}" if most == math.inf else f"lie between {least} and {most}"
            )
            raise UserError(f"{key} must {bounds}, not {value}")


def check_at_least(least: int, **numbers: int) -> None:
    for name, number in numbers.items():
        if number < least:
            raise UserError(f"{name} must be at least {least}, not {number}")


@dataclass
class PartSettings:
    """One section of a config. `part` is the class that `kind` names."""

    part: ClassVar[Any]

    kind: str = ""

    def source_digest(self) -> str | None:
        """Changes with the file that `kind` names, if it names one."""
        return self.part.__module__.rpartition("_")[2] if _is_file(self.kind) else None

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process cannot import a user's file by a module's name.
        return _restored, (self.kind if _is_file(self.kind) else self.part, vars(self))


def _restored(part: Any, values: dict[str, Any]) -> PartSettings:
    return (_named(part) if isinstance(part, str) else part).Settings(**values)


class Part:
    """A model, guide or objective. The fields of its nested `Settings` are its config keys."""

    Settings: ClassVar[Any] = PartSettings

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        own = vars(cls).get("Settings") or type("Settings", (cls.Settings,), {})
        cls.Settings = own if "__dataclass_fields__" in vars(own) else dataclass(own)
        cls.Settings.part = cls


class Registry:
    """The kinds of one part, each as `module:Class`, so that only those in use are imported."""

    def __init__(self, base: str, **kinds: str) -> None:
        self.base, self.kinds = base, kinds

    def settings(self, kind: str | type) -> PartSettings:
        """The defaults of a registered kind, `file.py:Class`, `module:Class` or a class."""
        part: Any = kind
        if isinstance(kind, type):
            kind = f"{kind.__module__}:{kind.__qualname__}"
        elif kind in self.kinds or ":" in str(kind):
            part = _named(self.kinds.get(kind, kind))
        else:
            raise UserError(
                f"must be one of {', '.join(self.kinds)} or FILE.py:Class, not {kind!r}"
            )
        base = pkgutil.resolve_name(self.base)
        if not (isinstance(part, type) and issubclass(part, base)):
            raise UserError(f"names {kind}, which does not inherit from {base.__name__}")
        found: Any = part
        if not issubclass(found.Settings, PartSettings):
            raise UserError(f"names {kind}, whose Settings must inherit {base.__name__}.Settings")
        if missing := ", ".join(sorted(getattr(part, "__abstractmethods__", ()))):
            raise UserError(f"names {kind}, which does not define {missing}")
        return found.Settings(kind=kind)


def _is_file(kind: str) -> bool:
    return kind.rpartition(":")[0].endswith(".py")


def _named(kind: str) -> Any:
    where, _, name = kind.rpartition(":")
    if _is_file(kind):
        kind = f"{_run_file(Path(where).expanduser())}:{name}"
    try:
        return pkgutil.resolve_name(kind)
    except (ImportError, ValueError) as error:
        raise UserError(f"names {where}, which cannot be imported: {error}") from None
    except AttributeError:
        raise UserError(f"names {name}, which {where} does not define") from None


def _run_file(path: Path) -> str:
    """Run a file once for each content that it has had, and give its module's name."""
    if not path.is_file():
        raise UserError(f"names {path}, which is not a file")
    source = path.read_bytes()
    name = f"cgilightning_user_{hashlib.sha256(source).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path.resolve())
        try:
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return name
