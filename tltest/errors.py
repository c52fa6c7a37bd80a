"""The error that users can mend."""


class InputError(Exception):
    """Bad input or settings. The message names the file, the line, the cause and the remedy."""
