"""Faults in a file of trees: a notice where the trees are still certain, an error where not."""

from cgilightning.corpus.account import Account
from cgilightning.corpus.labels import NO_TAG, ROOT_LABELS
from cgilightning.errors import UserError

_QUOTED = 40


class Faults:
    def __init__(self, file: str, account: Account) -> None:
        self._file = file
        self._account = account
        # Where the newest tree starts, and the one before.
        self.tree_line = self._column = self._previous_line = self._previous_column = 0
        self._root_labels: set[str] = set()
        self._is_indented = True
        # The stray text since the newest tree: its first word, how many, and its lines.
        self._stray_word = ""
        self._stray_words = self._first_stray_line = self._last_stray_line = 0

    def begin_tree(self, line: int, column: int, label: str) -> None:
        self._previous_line, self._previous_column = self.tree_line, self._column
        self.tree_line, self._column = line, column
        self._root_labels.add(label)
        if self._stray_words:
            self._tell_of_stray_text()

    def bracket_at_margin(self, line: int, label: str, is_first_child: bool) -> None:
        """Refuse a tree that starts inside another, lest a later extra bracket hide the fault."""
        if (
            not is_first_child
            and label in self._root_labels
            and (self._is_indented or label in ROOT_LABELS)
        ):
            raise self._unbalanced(f"is not closed before the next one starts on line {line}")
        self._is_indented = False

    def extra_bracket(self, line: int) -> None:
        if self._previous_line and self._column > self._previous_column:
            # The newest "tree" is indented, so it is the rest of the one before.
            self.tree_line = self._previous_line
            raise self._unbalanced(f"closes too early, leaving an extra bracket on line {line}")
        if not self.has_stray_text(line):
            self._leave_out("extra closing brackets", line, "an extra closing bracket")

    def stray_word(self, line: int, word: str) -> None:
        if not self._stray_words:
            self._stray_word, self._first_stray_line = word, line
        self._stray_words += 1
        self._last_stray_line = line

    def has_stray_text(self, line: int) -> bool:
        return line == self._last_stray_line

    def empty_node(self, line: int, label: str) -> None:
        self._leave_out("empty nodes", line, f"the empty node ({label[:_QUOTED]})")

    def untagged_word(self, line: int, word: str) -> None:
        self._account.notify_once(
            "untagged words",
            f"{self._file}:{line}: {word[:_QUOTED]!r} has no tag of its own; "
            f"such words are tagged {NO_TAG}",
        )

    def too_large(self, limit: str) -> UserError:
        return UserError(
            f"{self._file}:{self.tree_line or 1}: the tree that starts here is over the limit of "
            f"{limit}; are its brackets unbalanced?"
        )

    def finish(self, is_in_tree: bool, comment_end: str) -> None:
        if is_in_tree:
            raise self._unbalanced("is not closed by the end of the file")
        if comment_end:
            raise UserError(f"{self._file}: a comment is never closed with {comment_end}")
        # Words with no tree after them may be sentences, where words between trees are remarks.
        if self._stray_words > 1 and self._last_stray_line > self.tree_line:
            raise UserError(
                f"{self._file}:{self._first_stray_line}: expected a tree but found the text "
                f"{self._stray_word[:_QUOTED]!r}; if the whole file is text, "
                "say --format text (data.format)"
            )
        if self._stray_words:
            self._tell_of_stray_text()

    def _tell_of_stray_text(self) -> None:
        more = f" and {self._stray_words - 1:,} more words" if self._stray_words > 1 else ""
        self._leave_out(
            "stretches of stray text",
            self._first_stray_line,
            f"stray text between trees: {self._stray_word[:_QUOTED]!r}{more}",
        )
        self._stray_words = 0

    def _leave_out(self, kind: str, line: int, what: str) -> None:
        self._account.leave_out(kind, f"{self._file}:{line}: left out {what}")

    def _unbalanced(self, how: str) -> UserError:
        return UserError(
            f"{self._file}:{self.tree_line}: unbalanced brackets: the tree that starts here {how}"
        )
