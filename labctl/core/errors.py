"""Errors that are meant for the user: shown as one message, without a traceback."""


class LabctlError(Exception):
    """Something that the user can mend. The message says what and how."""


class InputError(LabctlError, ValueError):
    """A file, option or value is unusable."""


class InputsChanged(InputError):
    """A record cannot be resumed, because its run was made from something else."""


class MeasurementError(LabctlError):
    """The devices answered, but the light does not allow a result."""


class BenchFault(MeasurementError):
    """A part of the bench has failed or moved. The message names the likely cause."""


class Cancelled(Exception):
    """The user stopped a routine. It is an outcome, not a failure."""
