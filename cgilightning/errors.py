"""The exceptions that end a command with one line instead of a traceback."""

import signal


class UserError(Exception):
    """A mistake that the user can fix. Its message is one line that names the cause."""


class CannotParse(UserError):
    """The category set has no derivation of two words, so there is nothing to train."""


class Diverged(UserError):
    """Training has left the grammar with no usable probabilities."""

    def __str__(self) -> str:
        return f"training diverged {self.args[0]}: lower optimizer.lr"


class LostProcess(Exception):
    """Another process of a distributed run has ended."""


class Interrupted(KeyboardInterrupt):
    """A signal stopped a run, which can be resumed."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal = signal.Signals(signal_number)

    def __str__(self) -> str:
        return f"stopped by {self.signal.name}; the same command resumes the run"
