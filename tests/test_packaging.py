"""What an editable install would hide: files missing from the wheel, and undeclared imports."""

import ast
import os
import re
import sys
import tempfile
import tomllib
from fnmatch import fnmatch
from importlib.metadata import packages_distributions
from pathlib import Path
from types import SimpleNamespace

import pytest

from cgilightning.kernels import cache_folder

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT, SETUPTOOLS = PYPROJECT["project"], PYPROJECT["tool"]["setuptools"]
FOLDERS = {
    "cgilightning": "cgilightning",
    "conf": "cgilightning.conf",
    "sweeps": "cgilightning.sweeps",
}


def _files():
    """Each file to ship, with the package that its folder would be."""
    for folder, package in FOLDERS.items():
        for path in (ROOT / folder).rglob("*"):
            parts = path.relative_to(ROOT / folder).parts
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
                yield ".".join([package, *parts[:-1]]), path


def _names(requirements):
    """The distributions' names, spelled as pip compares them."""
    return {re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", line)[0]).lower() for line in requirements}


def _imported_modules():
    for path in (ROOT / "cgilightning").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_folder_is_a_listed_package():
    assert SETUPTOOLS["package-dir"] == {package: folder for folder, package in FOLDERS.items()}
    assert set(SETUPTOOLS["packages"]) == {package for package, _ in _files()}


def test_every_data_file_is_listed():
    patterns = ["*.py", *SETUPTOOLS["package-data"]["*"]]
    assert [path for _, path in _files() if not any(fnmatch(path.name, p) for p in patterns)] == []


def test_the_dependencies_are_what_the_source_imports():
    providers = packages_distributions()
    modules = set(_imported_modules()) - sys.stdlib_module_names - {"cgilightning"}
    modules.remove("triton")  # only a GPU needs it, and a CUDA build of torch brings its own
    imported = _names(providers.get(module, [module])[0] for module in modules)
    assert imported == _names(PROJECT["dependencies"])


def test_every_dependency_has_a_tested_version():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    pinned = _names(line for line in lines if "==" in line or "<=" in line)
    assert _names(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["test"]) <= pinned


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    """Where kernels should go, with a file in the way of each folder: that stops root too."""
    package = tmp_path / "installed" / "chart"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "__pycache__").touch()
    monkeypatch.setattr(cache_folder, "__file__", str(package / "cache_folder.py"))
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setitem(sys.modules, "numba", SimpleNamespace(config=SimpleNamespace()))
    return tmp_path / f"cgilightning-kernels-{os.getuid()}"


def test_kernels_with_nowhere_to_go_get_a_private_folder(private_cache):
    cache_folder.ensure_kernel_cache()
    assert os.environ["NUMBA_CACHE_DIR"] == sys.modules["numba"].config.CACHE_DIR
    assert os.environ["NUMBA_CACHE_DIR"] == str(private_cache)
    assert private_cache.stat().st_mode & 0o777 == 0o700


def test_a_kernel_folder_that_others_can_write_to_is_not_used(private_cache):
    private_cache.mkdir()
    private_cache.chmod(0o777)
    cache_folder.ensure_kernel_cache()
    chosen = Path(os.environ["NUMBA_CACHE_DIR"])
    assert chosen != private_cache
    assert chosen.is_dir()


@pytest.mark.parametrize("names", [["NUMBA_CACHE_DIR"], ["HOME", "XDG_CACHE_HOME"]])
def test_numba_keeps_a_folder_that_it_can_use(private_cache, monkeypatch, names):
    for name in names:
        monkeypatch.setenv(name, str(private_cache.with_name("not-made-yet")))
    before = dict(os.environ)
    cache_folder.ensure_kernel_cache()
    assert os.environ == before
    assert not private_cache.exists()
