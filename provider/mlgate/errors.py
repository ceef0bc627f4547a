"""What can go wrong. Each message is a sentence that names the cause, and holds no row and no credential."""


class MlgateError(Exception):
    """The run could not be made. The command exits with 2."""


class UsageError(MlgateError):
    """The request itself is wrong, so trying again cannot help."""


class PolicyError(UsageError):
    """The policy cannot be read, or does not suit the request."""


class DataError(UsageError):
    """The data was reached, but is malformed or ambiguous."""


class MissingError(UsageError):
    """A record is not there, or is damaged. Its store was reached, so trying again cannot help."""


class UnreachableError(MlgateError):
    """A file or server could not be reached. Trying again may help."""


class AbsentError(UnreachableError):
    """The store was reached, and has no such file. It may yet come."""


class CheckError(Exception):
    """One check cannot run. It becomes an `error` finding, and the other checks go on."""


class UnmeasurableError(CheckError):
    """The rows give no figure. That is no fault of the model, so the finding is inconclusive."""


def without_message(error: Exception) -> MlgateError:
    """In place of another library's error."""
    return MlgateError(f"The task raised {type(error).__name__}. Its message is left out, as it may quote rows.")


def told_of(error: Exception, who: str) -> str:
    """Our own sentence, or else only the error's type: another library's message may quote rows or credentials."""
    return str(error) if isinstance(error, MlgateError) else f"{who} raised {type(error).__name__}."
