"""The one kind of failure that commands report."""


class UserError(Exception):
    """Ends the command with this message on stderr, and no traceback. It names the object, the cause and the fix."""
