"""What users are told: notices, and the errors that the command prints without a traceback."""

import logging

log = logging.getLogger("mr_elm")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class MrElmError(Exception):
    """A refusal or failure. The message names the place, the cause and the remedy."""

    kind = "refused"  # what --json calls it


class DataError(MrElmError, ValueError):
    """The input cannot be used as it is."""

    kind = "data"


class NoRowsError(DataError):
    """The input has no rows to train on."""


class UsageError(MrElmError, ValueError):
    """An option has an impossible value, or two options contradict each other."""

    kind = "usage"


class StorageError(MrElmError):
    """A disk, HDFS or S3 refused a request, or kept failing."""

    kind = "storage"


class NotFoundError(StorageError):
    """There is no such file."""

    kind = "not_found"


class DamagedError(MrElmError):
    """A file of a model is missing, or is not as it was written."""

    kind = "damaged"

    def __init__(self, uri: str, fault: str) -> None:
        super().__init__(uri, fault)

    def __str__(self) -> str:
        uri, fault = self.args
        return (
            f"The model is damaged: {uri} {fault}. Restore that file from a copy, or go back to "
            "an earlier version with rollback."
        )


class WrongDeltaError(MrElmError, ValueError):
    """A delta cannot be applied to the rows that the model holds."""

    kind = "wrong_delta"


class DriftError(DataError):
    """A column of the new rows differs grossly from that of the rows that the model holds."""

    kind = "drift"


class DriftWarning(UserWarning):
    """As `DriftError`, for rows in memory, which are used all the same."""
