"""Which module may import which."""

import ast
from collections import Counter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[1] / "cgilightning"
# Each may import itself and those before it.
LAYERS = [
    "errors",
    "settings",
    "display",
    "kernels",
    "corpus",
    "categories",
    "chart",
    "grammars",
    "evaluation",
    "guides",
    "models",
    "runs",
    "tracking",
    "training",
    "tsg",
    "experiments",
    "api",
    "__init__",
    "cli",
    "__main__",
]


def _imported(path):
    """Dotted names, wherever in the file they are imported."""
    package = ".".join(path.relative_to(SOURCE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """Pairs of a file's path in the package and the parts of a name that it imports."""
    return [
        (path.relative_to(SOURCE), name.split("."))
        for path in SOURCE.rglob("*.py")
        for name in _imported(path)
    ]


def _layer(path):
    return path.parts[0].removesuffix(".py")


def test_every_module_is_in_a_layer():
    assert {_layer(path.relative_to(SOURCE)) for path in SOURCE.rglob("*.py")} == set(LAYERS)


def test_imports_point_to_earlier_layers(imports):
    def rank(name):
        return LAYERS.index(name[1] if name[1:] and name[1] in LAYERS else "__init__")

    backward = [
        f"{path} imports {'.'.join(name)}"
        for path, name in imports
        if name[0] == "cgilightning" and rank(name) > LAYERS.index(_layer(path))
    ]
    assert backward == []


def test_only_training_imports_lightning(imports):
    names = {"lightning", "lightning_fabric", "pytorch_lightning"}
    assert {_layer(path) for path, name in imports if name[0] in names} == {"training"}


def test_one_module_imports_wandb(imports):
    users = {path for path, name in imports if {"wandb", "WandbLogger"} & set(name)}
    assert users == {Path("tracking/tracker.py")}


# The paths that the manual of 0.1.0 shows.
RELEASED = {
    "categories.algebra": "parse_category tree_label",
    "categories.selection": "select_categories",
    "chart.reference": "CategorialGrammarDistribution",
    "chart.rules": "Rules",
    "corpus.options": "ReadOptions",
    "corpus.reader": "iter_sentences read_corpus",
    "evaluation.scoring": "Scorer evaluate format_summary",
    "tsg.inspection": "describe export sample",
    "tsg.parser": "TsgParser",
}


@pytest.mark.parametrize("module", RELEASED)
def test_a_released_import_path_works(module):
    assert set(RELEASED[module].split()) <= set(vars(import_module(f"cgilightning.{module}")))


def test_a_package_of_many_modules_has_subpackages():
    sizes = Counter(path.parent for path in SOURCE.rglob("[!_]*.py"))
    assert {folder.name: size for folder, size in sizes.items() if size > 16} == {}
