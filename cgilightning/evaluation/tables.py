"""Scores as text. Every table names its protocols."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

LABELS_SHOWN = 8
_CATEGORIES_SHOWN = 3

_PAPER_COLUMNS = {
    "rh": "RH",
    "labels": "labels",
    "v_measure": "V",
    "homogeneity": "homog.",
    "recall": "recall",
    "precision": "prec.",
    "f1": "F1",
}
_KIM_COLUMNS = {
    "sentence_f1": "sentence F1",
    "f1": "corpus F1",
    "recall": "recall",
    "precision": "prec.",
}
_EVALB_COLUMNS = {
    "sentences": "sentences",
    "recall": "recall",
    "precision": "prec.",
    "f1": "F1",
    "complete_match": "exact",
    "average_crossing": "crossing",
    "tagging_accuracy": "tagging",
}
NAME_SCORES = {
    "np_f1": "F1 of NP",
    "vp_f1": "F1 of VP",
    "pp_f1": "F1 of PP",
    "s_f1": "F1 of S",
    "many_to_one": "tags, many-to-one",
    "tag_v_measure": "tags, V-measure",
    "exact_category": "exact category",
    "directed_attachment": "directed attachment",
    "undirected_attachment": "undirected attachment",
}

Row = Mapping[str, Any]


def format_summary(summary: Row, by_label: bool = True) -> str:
    """Tables of what `Scorer.summary` returns. `by_label` adds those by gold label and tag."""
    if not by_label:
        summary = {**summary, "recall_by_label": {}, "by_tag": {}}
    return _with_names(_summary_table(summary) if "f1" in summary else "", summary)


def format_scores(scores: Row) -> str:
    """A table of what `evaluate` returns."""
    return _with_names(_protocol_table(scores) if "protocol" in scores else "", scores)


def _with_names(brackets: str, scores: Row) -> str:
    return "\n\n".join(filter(None, [brackets, _name_table(scores), _tag_table(scores)]))


def _name_table(scores: Row) -> str:
    """The scores that see names, each beside the best of its trivial rules."""
    rows, rules = {}, ["by the rule"]
    for key, by_rule in scores.get("trivial", {}).items():
        rule = max(by_rule, key=by_rule.get)
        rows[NAME_SCORES[key]] = {"parses": scores[key], "trivial": by_rule[rule]}
        rules.append(rule.replace("_", " "))
    if not rows:
        return ""
    numbers = _columns(rows, {"parses": "parses", "trivial": "trivial"})
    lines = [f"{left}  {right}" for left, right in zip(numbers, rules, strict=True)]
    return _table("", rows, {"categories, punctuation unscored": lines})


def commonest_categories(of_tag: Row) -> str:
    shares = islice(of_tag["categories"].items(), _CATEGORIES_SHOWN)
    return ",  ".join(f"{category} {share:.0%}" for category, share in shares)


def _tag_table(scores: Row) -> str:
    rows = dict(islice(scores.get("by_tag", {}).items(), LABELS_SHOWN))
    if not rows:
        return ""
    shares = map(commonest_categories, rows.values())
    counts = _columns(rows, {"words": "words"})
    lines = [f"{a}  {b}" for a, b in zip(counts, ["commonest categories", *shares], strict=True)]
    return _table("", rows, {"by gold tag": lines})


def _summary_table(summary: Row) -> str:
    rows = _rows(summary)
    kim = _columns(rows, {"sentence_f1": "sent. F1", "corpus_f1": "corp. F1"})
    table = _table("", rows, {"paper protocol": _paper_columns(rows), "kim protocol": kim})
    return table + _recall_by_label(rows, "paper")


def _paper_columns(rows: Mapping[str, Row]) -> list[str]:
    """Without gold labels, there is no RH, V-measure or homogeneity."""
    return _columns(rows, {k: name for k, name in _PAPER_COLUMNS.items() if k in rows["parses"]})


def _protocol_table(scores: Row) -> str:
    protocol = scores["protocol"]
    title = f"{protocol} protocol" + (
        ", punctuation kept" if scores.get("keep_punctuation") else ""
    )
    if protocol == "evalb":
        rows = {"all": scores, f"up to {scores['cutoff_length']} words": scores["within_cutoff"]}
        table = _table("", rows, {title: _columns(rows, _EVALB_COLUMNS)})
        return table + _recall_by_label({"parses": scores}, protocol)
    rows = _rows(scores)
    columns = _paper_columns(rows) if protocol == "paper" else _columns(rows, _KIM_COLUMNS)
    table = _table(f"{scores['sentences']:,} sentences", rows, {title: columns})
    return table + _recall_by_label(rows, protocol)


def format_perplexities(metrics: Row) -> str:
    """A table of a held-out corpus's perplexities."""
    models = {"grammar": metrics} | {f"Kneser-Ney {n}": row for n, row in metrics["ngrams"].items()}
    headings = {
        "perplexity": "all sentences",
        "known_perplexity": f"the {metrics['known_sentences']:,} with no unknown word",
    }
    return _table("", models, {"perplexity": _columns(models, headings, digits=1)})


def format_judgements(scores: Row) -> str:
    """A table of what `score_judgements` returns."""
    rows = scores["paradigms"] | {"mean of the paradigms": scores}
    headings = {name: name for name in scores if name != "paradigms"}
    return _table("paradigm", rows, {"minimal pairs": _columns(rows, headings)})


def _rows(scores: Row) -> dict[str, Row]:
    baselines = scores.get("baselines", {})
    return {"parses": scores} | {name.replace("_", " "): row for name, row in baselines.items()}


def _recall_by_label(rows: Mapping[str, Row], protocol: str) -> str:
    """The commonest gold labels, for the parses and for the baseline with the best F1."""
    parses, *baselines = rows
    shown = [parses, *sorted(baselines, key=lambda name: -rows[name]["f1"])[:1]]
    recalls = {name: rows[name].get("recall_by_label", {}) for name in shown}
    labels = {label: label for label in islice(recalls[parses], LABELS_SHOWN)}
    if not labels:
        return ""
    title = f"recall by gold label, {protocol} protocol"
    return "\n\n" + _table("", recalls, {title: _columns(recalls, labels)})


def _columns(rows: Mapping[str, Row], headings: Mapping[str, str], digits: int = 3) -> list[str]:
    """A line of headings, then a line for each row."""
    columns = [
        [heading, *(_cell(row.get(key), digits) for row in rows.values())]
        for key, heading in headings.items()
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(cells) for cells in zip(*padded, strict=True)]


def _cell(value: float | None, digits: int) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.{digits}f}"


def _table(corner: str, rows: Mapping[str, Row], groups: Mapping[str, list[str]]) -> str:
    """Groups of columns side by side, each under its title, after the rows' names."""
    blocks = [["", corner, *rows], *([title, *lines] for title, lines in groups.items())]
    padded = [[line.ljust(max(map(len, block))) for line in block] for block in blocks]
    return "\n".join(" | ".join(parts).rstrip() for parts in zip(*padded, strict=True))
