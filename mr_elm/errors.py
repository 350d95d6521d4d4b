"""The errors that users can cause. The command prints them without a traceback."""


class MrElmError(Exception):
    """A refusal or failure. The message names the place, the cause and the remedy."""


class DataError(MrElmError, ValueError):
    """The input cannot be used as it is."""


class UsageError(MrElmError, ValueError):
    """An option has an impossible value, or two options contradict each other."""


class StorageError(MrElmError):
    """A disk, HDFS or S3 refused a request, or kept failing."""


class NotFoundError(StorageError):
    """There is no such file."""
