"""Every verb that `speed.py verbs` times. The names in braces are those of `Inputs`."""

from typing import NamedTuple

from inputs import LEARNED_FROM, ONE_EPOCH


class Verb(NamedTuple):
    size: int  # the smaller one
    unit: str
    command: str
    call: str


def _training(size: int, unit: str, out: str = "{out}", **data: object) -> Verb:
    settings = " ".join(f"data.{key}={value}" for key, value in data.items())
    given = ", ".join(f"{key}='{value}'" for key, value in data.items())
    call = f"cg.train(data=dict({given}), out='{out}', trainer=dict(max_epochs=1))"
    return Verb(size, unit, f"train {settings} out={out} {ONE_EPOCH}", call)


def _parsing(size: int, options: str, call: str, text: str = "{text}", run: str = "{run}") -> Verb:
    given = f"'{run}', cg.read_corpus('{text}')"
    return Verb(size, "sentences", f"parse {run} --input {text} {options}", call.format(given))


def _reading(size: int, path: str, flag: str = "") -> Verb:
    options = f"cg.ReadOptions({flag.replace('-', '_')}=True)" if flag else None
    command = f"corpus {path} {flag and f'--{flag}'}"
    return Verb(size, "sentences", command, f"cg.summarise('{path}', {options})")


def _surprisal(size: int, *flags: str) -> Verb:
    command = " ".join(["surprisal {run} --input {text}", *(f"--{flag}" for flag in flags)])
    call = ", ".join(["'{run}', '{text}'", *(f"{flag}=True" for flag in flags)])
    return Verb(size, "sentences", command, f"cg.surprisal({call})")


def _grammar(options: str, call: str) -> Verb:
    command = f"grammar {{own_run}} {options}"
    return Verb(LEARNED_FROM // 10, "sentences learned from", command, call.format("'{own_run}'"))


VERBS = {
    "categories": Verb(750, "categories", "categories --max {n}", "cg.select_categories(max={n})"),
    "corpus": _reading(10_000, "{text}"),
    "corpus, a table": _reading(2_000, "{table}"),
    "corpus, prose": _reading(500, "{prose}", "split-sentences"),
    "train": _training(LEARNED_FROM // 10, "sentences", "{run_out}", train="{text}"),
    "train, known trees": _training(20, "trees", train="{trees_500}", known_trees="{trees}"),
    "train, a word list": _training(50, "words", train="{conllu_500}", lexicon="{word_list}"),
    "train, a sample": _training(200, "sentences", train="{text_5000}", hold_out=0.1, sample="{n}"),
    "parse": _parsing(5_000, "", "cg.parse({})"),
    "parse, written text": _parsing(300, "", "cg.parse({})", "{written}"),
    "parse --unrefined": _parsing(2_000, "--unrefined", "cg.parse({}, unrefined=True)"),
    "parse --to conllu": _parsing(2_000, "--to conllu", "cg.to_conllu(cg.parse({}), '{{run}}')"),
    "parse --to forest": _parsing(2_000, "--to forest", "[*map(cg.to_forest, cg.parse({}))]"),
    "parse --keep-brackets": _parsing(
        300, "--keep-brackets", "cg.parse({}, keep_brackets=True)", "{trees}"
    ),
    "parse --json --k-best 5": _parsing(200, "--json --k-best 5", "cg.analyse({}, k_best=5)"),
    "surprisal": _surprisal(500),
    "surprisal --entropy --split": _surprisal(200, "entropy", "split"),
    "judge": Verb(1_000, "pairs", "judge {run} {pairs}", "cg.judge('{run}', '{pairs}')"),
    "evaluate": Verb(900, "trees", "evaluate {trees} {trees}", "cg.evaluate('{trees}', '{trees}')"),
    "grammar": _grammar("", "cg.grammar({})"),
    "grammar --word": _grammar("--word you", "cg.grammar({}, word='you')"),
    "grammar --label": _grammar("--label NP", "cg.grammar({}, label='NP')"),
    "grammar --export": _grammar("--export {out}", "cg.export_grammar({})"),
    "sample": Verb(2_000, "sentences", "sample {run} --count {n}", "cg.sample('{run}', {n})"),
    "sweep": Verb(
        1, "small runs", "sweep {sweep} out={out}", "cg.sweep('{sweep}', out='{sweep_out}')"
    ),
    "report": Verb(1, "runs", "report {swept} --out {out}", "cg.report(['{swept}'], '{out}')"),
    "tsg train": Verb(
        200, "trees", "tsg train {trees} --out {out}", "cg.train_tsg('{trees}', '{tsg_out}')"
    ),
    "parse with a TSG": _parsing(100, "", "cg.parse({})", "{trees}", "{tsg_2000}"),
}
