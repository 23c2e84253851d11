import pytest


def test_prints_one_category_a_line(cli):
    assert cli("categories", "--primitives", 1, "--depth", 1) == (0, "0\n0/0\n0\\0\n", "")


def test_prints_a_set_without_functors(cli):
    outcome = cli("categories", "--q", 0.001, "--max", 100)
    assert outcome.out.split() == [str(index) for index in range(100)]


def test_reads_its_own_output(cli, tmp_path):
    printed = cli("categories", "--p", 0.5, "--q", 0.5, "--max", 1000)
    (tmp_path / "set.txt").write_text(printed.out)
    assert cli("categories", "--file", tmp_path / "set.txt") == printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--p 1", "p must lie strictly between 0 and 1"),
        ("--q 0", "q must lie"),
        ("--q nan", "q must lie"),
        ("--p half", "invalid float"),
        ("--max 0", "max must lie"),
        ("--max 100001", "limit of 100,000"),
        ("--threshold 1e-300", "limit of 100,000"),
        ("--threshold 0.5", "no category reaches"),
        ("--threshold 0.001 --max 9", "max and threshold"),
        ("--depth 1000000000", "limit of 100,000"),
        ("--primitives 1000000000 --depth 0", "limit of 100,000"),
        ("--primitives 0", "at least 1"),
        ("--depth -1", "at least 0"),
        ("--q 0.5 --depth 2", "q and depth cannot be combined"),
        ("--file absent.txt", "absent.txt: No such file"),
    ],
)
def test_mistakes(cli, arguments, cause):
    assert cli("categories", *arguments.split()).refuses(cause)
