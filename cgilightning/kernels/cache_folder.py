"""A fallback folder for Numba's cache. With nowhere to write, Numba refuses to define a kernel."""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


def ensure_kernel_cache() -> None:
    """Use the temporary folder if neither the installed files nor the home can be written to."""
    if os.name != "posix" or _numba_has_a_folder():
        return
    # With no temporary folder either, the commands that need no kernels still work.
    with suppress(OSError):
        os.environ["NUMBA_CACHE_DIR"] = folder = _private_folder()
        if "numba" in sys.modules:
            sys.modules["numba"].config.CACHE_DIR = folder


def _numba_has_a_folder() -> bool:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    caches = (
        "~/Library/Caches"
        if sys.platform == "darwin"
        else os.environ.get("XDG_CACHE_HOME", "~/.cache")
    )
    packages = Path(__file__).parents[1].glob("*/**/__init__.py")
    return (
        bool(chosen and _can_write(Path(chosen)))
        # Path.expanduser raises for a user whom the system does not list, as in a container.
        or _can_write(Path(os.path.expanduser(caches), "numba"))  # noqa: PTH111
        or all(_can_write(package.with_name("__pycache__")) for package in packages)
    )


def _can_write(folder: Path) -> bool:
    nearest = next(
        path for path in (folder, *folder.absolute().parents) if os.access(path, os.F_OK)
    )
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _private_folder() -> str:
    folder = Path(tempfile.gettempdir(), f"cgilightning-kernels-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    found = folder.lstat()
    # Numba runs what it finds there, so no other user may be able to write to it.
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o022:
        return str(folder)
    temporary = tempfile.mkdtemp(prefix="cgilightning-kernels-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return temporary
