"""Why a run fails. Only the code is stored, so nothing that a provider or an exception said can reach a client."""

from .shapes import RunError

#: For each code: the sentence to show, and whether the same input may work next time.
FAILURES = {
    "model_not_configured": ("No model is configured for this assistant.", False),
    "model_auth": ("The model's provider did not accept this site's credentials.", False),
    "model_not_found": ("The model's provider does not know the configured model.", False),
    "model_quota": ("This site's quota with the model's provider is used up.", False),
    "model_rate_limited": ("The model is busy. Try again in a moment.", True),
    "model_unavailable": ("The model could not be reached.", True),
    "model_timeout": ("The model stopped responding.", True),
    "model_interrupted": ("The model's answer was cut off.", True),
    "model_empty": ("The model gave no answer.", True),
    "model_invalid_response": ("The model's answer could not be understood.", True),
    "model_refused": ("The model's provider refused this request.", False),
    "context_overflow": ("This turn is too long for the model.", False),
    "step_limit": ("The assistant reached its limit of steps for one turn.", False),
    "time_limit": ("The assistant reached its time limit for one turn.", True),
    "not_allowed": ("The sender can no longer use this assistant.", False),
    "no_worker": ("No worker picked this message up in time.", True),
    "worker_lost": ("The server stopped several times while answering.", True),
    "internal_error": ("Something went wrong on the server.", True),
}


def describe(code: str) -> RunError:
    message, retryable = FAILURES[code]
    return {"code": code, "message": message, "retryable": retryable}
