"""The one exception that stands for a user's mistake."""


class UserError(Exception):
    """A mistake that the user can fix. Its message is one line that names the cause."""
