"""The errors that qmkit raises on purpose. Each message names the cause and the fix."""


class QmError(Exception):
    """A job could not be done. Commands exit with status 1."""


class InputError(QmError, ValueError):
    """The caller's file, model, text or option is at fault. Commands exit with status 2."""


class ModelError(InputError):
    """A model folder is missing, damaged or too new, or lacks what it is asked for."""
