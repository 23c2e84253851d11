"""Choosing a set of categories: by probability, by depth, or from a file."""

import logging
import os
from pathlib import Path

from cgilightning.categories.algebra import Category, Functor, Primitive, parse_category
from cgilightning.categories.stochastic import CategoryDistribution, Shape, categories_of
from cgilightning.errors import UserError

logger = logging.getLogger(__name__)

MAX_CATEGORIES = 100_000
DEFAULT_P, DEFAULT_Q, DEFAULT_MAX = 0.5, 0.01, 2500
DEFAULT_PRIMITIVES, DEFAULT_DEPTH = 3, 2


def select_categories(
    *,
    p: float | None = None,
    q: float | None = None,
    max: int | None = None,
    threshold: float | None = None,
    primitives: int | None = None,
    depth: int | None = None,
    file: str | Path | None = None,
) -> list[Category]:
    """A set that is closed under taking parts, and lists each category after its parts.

    Choose it one way: by `p`, `q` and `max` or `threshold` (the default; most probable first), by
    `primitives` and `depth`, or from a `file`.
    """
    ways: list[dict[str, object]] = [
        {"p": p, "q": q, "max": max, "threshold": threshold},
        {"primitives": primitives, "depth": depth},
        {"file": file},
    ]
    given = [[name for name, value in way.items() if value is not None] for way in ways]
    chosen = [names[0] for names in given if names]
    if len(chosen) > 1:
        raise UserError(
            f"{' and '.join(chosen)} cannot be combined: choose categories by p and q, "
            "by primitives and depth, or from a file"
        )
    if file is not None:
        return _from_file(Path(os.path.expanduser(file)))  # noqa: PTH111 (Path's raises with no home)
    if primitives is not None or depth is not None:
        return _by_depth(
            DEFAULT_PRIMITIVES if primitives is None else primitives,
            DEFAULT_DEPTH if depth is None else depth,
        )
    if max is not None and threshold is not None:
        raise UserError("max and threshold cannot be combined: either one sets the size of the set")
    for name, value in (("p", p), ("q", q), ("threshold", threshold)):
        if value is not None and not 0 < value < 1:
            raise UserError(f"{name} must lie strictly between 0 and 1, not {value}")
    distribution = CategoryDistribution(
        DEFAULT_P if p is None else p, DEFAULT_Q if q is None else q
    )
    if threshold is not None:
        return _by_threshold(distribution, threshold)
    return _by_budget(distribution, DEFAULT_MAX if max is None else max)


def _check_size(size: int, source: str) -> None:
    if size > MAX_CATEGORIES:
        raise UserError(f"{source} gives more categories than the limit of {MAX_CATEGORIES:,}")


def _by_budget(distribution: CategoryDistribution, budget: int) -> list[Category]:
    if not 1 <= budget <= MAX_CATEGORIES:
        raise UserError(f"max must lie between 1 and the limit of {MAX_CATEGORIES:,}, not {budget}")
    shapes: list[Shape] = []
    for tied in distribution.shapes_by_probability():
        budget -= sum(shape.size() for shape in tied)
        if budget < 0:
            break
        shapes += tied
    return categories_of(shapes)


def _by_threshold(distribution: CategoryDistribution, threshold: float) -> list[Category]:
    shapes: list[Shape] = []
    size = 0
    for tied in distribution.shapes_by_probability():
        if not distribution.reaches(tied[0], threshold):
            break
        size += sum(shape.size() for shape in tied)
        _check_size(size, f"threshold {threshold}")
        shapes += tied
    if not shapes:
        raise UserError(
            f"no category reaches threshold {threshold}: "
            f"the most probable has p x q = {float(distribution.first_primitive):g}"
        )
    return categories_of(shapes)


def _by_depth(primitives: int, depth: int) -> list[Category]:
    """Equations 7 and 8 of the paper, shallowest first."""
    if primitives < 1:
        raise UserError(f"primitives must be at least 1, not {primitives}")
    if depth < 0:
        raise UserError(f"depth must be at least 0, not {depth}")
    source = f"depth {depth} with {primitives} primitives"
    _check_size(primitives, source)
    categories: list[Category] = [Primitive(str(index)) for index in range(primitives)]
    for _ in range(depth):
        _check_size(2 * len(categories) ** 2 + primitives, source)
        functors = [
            Functor(result, argument, forward)
            for result in categories
            for argument in categories
            for forward in (True, False)
        ]
        categories = list(dict.fromkeys([*categories, *functors]))
    return categories


def _from_file(path: Path) -> list[Category]:
    """One category a line; `#` starts a comment."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: a category file must be UTF-8 text") from None
    listed: set[Category] = set()
    categories: dict[Category, None] = {}

    def add_with_parts(category: Category) -> None:
        if category in categories:
            return
        if isinstance(category, Functor):
            add_with_parts(category.result)
            add_with_parts(category.argument)
        categories[category] = None
        _check_size(len(categories), "the file")

    for number, line in enumerate(lines, 1):
        if text := line.partition("#")[0].strip():
            try:
                category = parse_category(text)
                add_with_parts(category)
            except UserError as error:
                raise UserError(f"{path}:{number}: {error}") from None
            listed.add(category)
    if not categories:
        raise UserError(f"{path} holds no categories")
    if added := [str(category) for category in categories if category not in listed]:
        shown = ", ".join(added[:5]) + (", ..." if len(added) > 5 else "")
        logger.warning(
            "%s: added missing parts of its categories (%d): %s", path, len(added), shown
        )
    return list(categories)
