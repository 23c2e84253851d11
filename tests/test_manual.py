"""The commands and programs of the manual and of `--help` are run, each page in its own folder.

Only their size is changed: the corpus is a toy, training is brief, and a sweep has one point.
"""

import gzip
import io
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

import pytest

import cgilightning
from cgilightning.cli.main import COMMANDS, parse_arguments
from cgilightning.experiments import plan, sweeping
from cgilightning.experiments.points import FINISHED
from cgilightning.experiments.sweep_file import read_sweep
from cgilightning.experiments.workers import Outcome
from cgilightning.runs.config import load_config, parse_overrides
from cgilightning.training import run as training
from examples.toy_treebank import generate

ROOT = Path(__file__).resolve().parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
CODE = ("sh", "python", "yaml")

# These install, need another machine, a server or treebanks, or measure at full size. Of such a
# line, only the arguments are checked.
NOT_RUN = re.compile(
    r"^(pip|make|docker|apptainer|srun|trap|wait|torchrun|wandb|export) "
    r"|benchmarks/|[= ]online\b|--sweep |fit-guide "
)
SYNOPSIS = re.compile(r" \[[^]]*\]")
SHELL_TOOLS = {"cat", "cut", "echo", "head", "mkdir"}

RUNS = ["speech", "seed0", "seed1", "seed2", "eve", "adam"]
# NLTK parses only words that the grammar knows.
TREES = [*generate(40), *["(S (W where) (S (V is) (NP (D the) (N dog))) (. ?))"] * 2]

# Whatever Python would show a user by default.
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",
    "error::FutureWarning",
    "error::RuntimeWarning",
    "ignore:.*LeafSpec",  # Lightning's own use of torch
)


@pytest.fixture(scope="module")
def brief_training():
    run_training, choices = training.run_training, plan.choices

    def train(config, *others, **extras):
        small = {
            "model": {"size": 8},
            "batch": {"min_per_epoch": 1},
            "guide": {"taggers": 1, "tagger_epochs": 2, "primitives": 4, "phrasal_functors": 1},
            "trainer": {"max_epochs": 1, "accelerator": "cpu"},
            "wandb": {"mode": "disabled"},
        }
        for name, keys in small.items():
            part = getattr(config, name)
            known = {key: value for key, value in keys.items() if hasattr(part, key)}
            config = replace(config, **{name: replace(part, **known)})
        return run_training(config, *others, **extras)

    def train_in_this_process(configs, _workers):
        for name, config in configs.items():
            train(config)
            yield name, Outcome(FINISHED)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "run_training", train)
        patch.setattr(sweeping, "train_all", train_in_this_process)
        patch.setattr(plan, "choices", lambda *arguments: islice(choices(*arguments), 1))
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory, brief_training):
    """All that the manual takes its reader to have."""
    folder = tmp_path_factory.mktemp("manual")
    (folder / "treebank").mkdir()
    shutil.copytree(ROOT / "examples", folder / "examples")
    for name in ("speech", "other", "eve", "gold", "parses", "treebank/toy"):
        (folder / f"{name}.trees").write_text("\n".join(TREES))
    lines = [" ".join(words) for words in cgilightning.read_corpus(folder / "gold.trees").sentences]
    (folder / "speech.txt").write_text("\n".join(lines))
    (folder / "sentences.txt").write_text("\n".join(lines[:3]))
    (folder / "large.txt.gz").write_bytes(gzip.compress(lines[0].encode()))
    (folder / "pairs.tsv").write_text("good\tbad\nthe dog sleeps .\tdog the sleeps .\n")
    (folder / "few.trees").write_text("\n".join(TREES[:3]))
    (folder / "words.txt").write_text("the NP/N\n")
    (folder / "mine.txt").write_text("S\\NP/NP\n")
    with zipfile.ZipFile(folder / "Brown.zip", "w") as archive:
        archive.writestr("a.cha", "@Begin\n*MOT:\tthat's a kite .\n*FAT:\twhere ?\n@End\n")
    run = cgilightning.train(data={"train": folder / "speech.txt"}, out=folder / "runs/speech")
    (folder / "treebank.conllu").write_text(cgilightning.to_conllu(cgilightning.parse(run, lines)))
    for name in RUNS[1:]:
        shutil.copytree(run.path, run.path.with_name(name))
    return folder


@pytest.fixture
def follow(files, tmp_path, monkeypatch, cli):
    """Carry out a page's blocks, which are pairs of a language and its code."""

    def run_line(line):
        lexer = shlex.shlex(line, posix=True, punctuation_chars="|>")
        lexer.whitespace_split = True
        words = list(lexer)
        if NOT_RUN.search(" ".join(words)):
            return _check_arguments(words)
        words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
        text = ""
        for program, *arguments in (list(w) for bar, w in groupby(words, "|".__eq__) if not bar):
            if program == "cgilightning":
                monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
                status, text, notices = cli(*arguments)
                assert status == 0, f"{line}\n{notices}"
            else:
                assert program in SHELL_TOOLS, f"add {program} to SHELL_TOOLS or to NOT_RUN"
                text = subprocess.check_output([program, *arguments], input=text, text=True)
        if target:
            Path(target).write_text(text, encoding="utf-8")
        return None

    def run_blocks(blocks):
        monkeypatch.chdir(shutil.copytree(files, tmp_path / "reader"))
        code = "".join(code for _, code in blocks)
        for own in set(re.findall(r'out[= ]"?runs/([\w-]+)', code)) & set(RUNS):
            shutil.rmtree(f"runs/{own}")
        names = {}
        for language, code in blocks:
            if language == "python":
                exec(code, names)
            elif language == "yaml":
                Path("block.yaml").write_text(code, encoding="utf-8")
                load = read_sweep if "parameters:" in code else load_config
                load("block.yaml", {"data.train": "speech.txt"})
            else:
                for line in code.replace("\\\n", "").splitlines():
                    if not SYNOPSIS.search(line):
                        run_line(line.strip())

    return run_blocks


def _check_arguments(words):
    """Of a line that is not run, check the script that it names, or the command inside it."""
    assert all((ROOT / word).exists() for word in words if word.startswith("benchmarks/"))
    for at, word in enumerate(words[1:], 1):
        if word in COMMANDS and words[at - 1].startswith("cgilightning"):
            arguments = parse_arguments([word for word in words[at:] if word not in ("...", "&")])
            if word == "train":
                presets = [setting for setting in arguments.settings if "=" not in setting]
                settings = parse_overrides(arguments.settings[len(presets) :])
                load_config(*presets or [None], {"data.train": "speech.txt"} | settings)


def _blocks(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    # Commands under any other name, such as bash, would go unchecked.
    assert {language for language, _ in blocks} <= {*CODE, "json", "text", ""}, page
    return [(language, code) for language, code in blocks if language in CODE]


@pytest.mark.parametrize("page", [name for name, path in PAGES.items() if _blocks(path)])
def test_a_page_can_be_followed(page, follow):
    follow(_blocks(PAGES[page]))


@pytest.mark.parametrize("command", ["", *COMMANDS, "tsg train"])
def test_help_has_an_example_that_works(command, follow, capsys):
    with pytest.raises(SystemExit, match="0"):
        parse_arguments([*command.split(), "--help"])
    [example] = re.findall(r"^example:\n((?:  .*\n)+)", capsys.readouterr().out, re.MULTILINE)
    assert f"cgilightning {command}" in example
    follow([("sh", example)])


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("cgilightning grammar runs/speech --tip 3", "unrecognized arguments"),
        ("echo a | cgilightning parse runs/none", "not a run folder"),
        ("docker run cgilightning:cuda train sed=1", "unknown key sed"),
        ("python benchmarks/none.py EVE", "assert"),
    ],
)
def test_a_wrong_line_is_caught(line, complaint, follow):
    with pytest.raises((AssertionError, cgilightning.UserError), match=complaint):
        follow([("sh", line)])


def _prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def _links(page):
    """The file and the anchor of each link within the project."""
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", _prose(page)):
        yield (page.parent / file).resolve() if file else page, anchor


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = [
        f"{name}: {target.name}#{anchor}"
        for name, page in PAGES.items()
        for target, anchor in _links(page)
        if not target.exists() or (anchor and anchor not in _anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES.values()
    assert set(pages) <= {target for target, _ in _links(readme)}
