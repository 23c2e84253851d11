"""What a node's label says."""

import re

# These stand only at the top of a tree.
ROOT_LABELS = frozenset(["", "ROOT", "TOP", "VROOT"])
# The tag of a word, or the label of a phrase, that the input leaves without one.
NO_TAG = "X"
# Labels the tree of a sentence that a grammar cannot derive.
NO_PARSE = "?"

_BASE = re.compile(r"[^-=*]+")
_INDUCED = re.compile(r"[\d{]|.*[/\\]")
_PHRASES = "S SBAR SQ NP VP PP AP DP CP TP IP QP ADJP ADVP WHNP"
_PENN_TAGS = "ROOT TOP DT NN NNS NNP VB VBD VBG VBN VBP VBZ JJ RB PRP PRP$ CC CD MD"
_OTHER_TAGS = "N V P D C T X DET NOUN PROPN VERB ADJ ADV ADP PRON AUX CONJ NUM PREP COMP PUNCT"
PHRASE_LABELS = frozenset(_PHRASES.split())
_COMMON_LABELS = PHRASE_LABELS.union(_PENN_TAGS.split(), _OTHER_TAGS.split())
_TAG = re.compile(r"[-$]?[A-Z][A-Z\d]*(?:[-+:$_.|*(,][^\W_]*+)*+")


def is_common_label(label: str) -> bool:
    """Whether this is, in any letter case, a label or a tag of the textbooks."""
    return all(
        base_label(part.strip("{}'")).upper() in _COMMON_LABELS
        for part in re.split(r"[/\\]", label)
    )


def looks_like_tag(token: str) -> bool:
    return _TAG.fullmatch(token) is not None


def resembles(word: str, lemma: str) -> bool:
    """Whether the two start alike, as most words and their lemmas do."""
    length = min(2, len(word), len(lemma))
    return word[:length].lower() == lemma[:length].lower()


def is_induced(label: str) -> bool:
    """Whether the label is a category such as `3`, `0/{1\\2}` or `S\\NP`."""
    return _INDUCED.match(label) is not None


def base_label(label: str) -> str:
    """Cut function tags and indices: `NP-SBJ=2` and `NP*OBJ` give `NP`. Categories stay whole."""
    base = _BASE.match(label)
    return label if base is None or is_induced(base[0]) else base[0]
