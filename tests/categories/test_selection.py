import csv
import math
from fractions import Fraction

import pytest

from cgilightning.categories import selection
from cgilightning.categories.algebra import Functor, Primitive
from cgilightning.categories.selection import select_categories
from cgilightning.errors import UserError


def probability(category, p, q):
    if isinstance(category, Primitive):
        return p * (1 - q) ** int(category.name) * q
    return (1 - p) * probability(category.result, p, q) * probability(category.argument, p, q)


def assert_distinct_with_parts_first(categories):
    seen = set()
    for category in categories:
        assert category not in seen
        if isinstance(category, Functor):
            assert {category.result, category.argument} <= seen
        seen.add(category)


def test_every_point_of_the_papers_grid(shared):
    table = (shared / "expected/category-sets.tsv").read_text().splitlines()
    for row in csv.DictReader(table, delimiter="\t"):
        p, q = float(row["p"]), float(row["q"])
        categories = select_categories(p=p, q=q, max=int(row["budget"]))
        operators = [str(each).replace("\\", "/").count("/") for each in categories]
        assert len(set(categories)) == int(row["categories"]), row
        assert operators.count(0) == int(row["primitives"]), row
        assert max(operators) == int(row["most_operators"]), row
        rarest = math.log(probability(categories[-1], p, q))
        assert rarest == pytest.approx(float(row["log_probability_of_rarest"]), abs=1e-4), row


def test_the_default_is_the_papers_set():
    categories = select_categories()
    assert len(categories) == 2445
    assert sum(isinstance(category, Primitive) for category in categories) == 639
    assert select_categories(threshold=8.2e-6) == categories


@pytest.mark.parametrize(("p", "q"), [("0.5", "0.5"), ("0.2", "0.9"), ("0.9", "0.2")])
def test_a_set_is_ordered_closed_and_omits_nothing_as_probable(p, q):
    categories = select_categories(p=float(p), q=float(q), max=120)
    p, q = Fraction(p), Fraction(q)
    exact = {category: probability(category, p, q) for category in categories}
    assert list(exact.values()) == sorted(exact.values(), reverse=True)
    assert_distinct_with_parts_first(categories)
    neighbours = {Primitive(str(index)) for index in range(121)}
    neighbours |= {Functor(x, y, side) for x in exact for y in exact for side in (True, False)}
    assert max(probability(each, p, q) for each in neighbours - set(exact)) < exact[categories[-1]]


def test_different_shapes_that_tie_stay_together():
    # Primitive 3, 0/0 and 0\0 all have probability 1/32.
    assert len(select_categories(p=0.5, q=0.5, max=5)) == 3
    tied = select_categories(p=0.5, q=0.5, max=6)
    assert [str(category) for category in tied] == ["0", "1", "2", "3", "0/0", "0\\0"]
    assert select_categories(p=0.5, q=0.5, threshold=1 / 32) == tied
    assert len(select_categories(p=0.5, q=0.5, threshold=0.031250000001)) == 3


def test_a_tiny_q_still_orders_the_primitives():
    assert select_categories(q=1e-300, max=3) == [Primitive("0"), Primitive("1"), Primitive("2")]


@pytest.mark.parametrize(("primitives", "depth", "size"), [(3, 0, 3), (3, 2, 885), (1, 3, 723)])
def test_by_depth(primitives, depth, size):
    categories = select_categories(primitives=primitives, depth=depth)
    assert len(categories) == size
    assert_distinct_with_parts_first(categories)


@pytest.mark.parametrize(
    "saved", [b"S\\NP/NP\nNP\n", b"\xef\xbb\xbf# verbs\r\n\r\n{{S-aNP}-bNP} \r\nNP # noun\r\nNP"]
)
def test_a_file_gains_its_missing_parts(tmp_path, caplog, saved):
    (path := tmp_path / "set.txt").write_bytes(saved)
    assert [str(each) for each in select_categories(file=path)] == ["S", "NP", "S\\NP", "S\\NP/NP"]
    assert "(2): S, S\\NP" in caplog.text


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"S\n\nS/\n", "set.txt:3: 'S/' is not a category"),
        (b"\n# nothing\n", "holds no categories"),
        (b"\xff\xfeS\x00", "UTF-8"),
        (b"A/B\nC\n", "set.txt:2: .* limit of 3"),
    ],
)
def test_bad_files(tmp_path, monkeypatch, saved, cause):
    monkeypatch.setattr(selection, "MAX_CATEGORIES", 3)
    (path := tmp_path / "set.txt").write_bytes(saved)
    with pytest.raises(UserError, match=cause):
        select_categories(file=path)


def test_a_file_may_be_named_from_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mine").write_text("S/N")
    assert list(map(str, select_categories(file="~/mine"))) == ["S", "N", "S/N"]
