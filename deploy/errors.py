"""The one error of both halves of a push."""


class PushError(Exception):
    """A failure whose message names the cause and, where there is one, the cure."""
