"""Why a model gave no answer, in words that quote no row."""


class Refusal(Exception):
    """Its message ends a sentence such as "The model cannot score these rows: ...", and may say what to give."""


def reason_for(error: BaseException) -> str:
    """What a model raised, without the message, which may quote rows."""
    if isinstance(error, Refusal):
        return str(error)
    if type(error).__name__ == "NotFittedError":
        return "the estimator has not been fitted"
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    return f"the module {missing} is not installed" if missing else f"it raised {type(error).__name__}"


def reason_for_not_loading(error: BaseException) -> str:
    """No rows are involved yet, and MLflow's own refusals say what to do."""
    return (
        str(error).split("\n")[0].rstrip(".")[:300] if type(error).__name__ == "MlflowException" else reason_for(error)
    )
