"""Errors that users see. Each has a code for programs, and a message that says what to do."""

import math
from typing import Literal

BadFileCode = Literal["password", "empty", "damaged", "unsupported", "too_large"]


class EagleError(Exception):
    """The base of every error that Eagle-RAG raises on purpose."""

    code: str = "error"


class BadSetting(EagleError, ValueError):
    """A setting, or a combination of them, cannot work."""

    code = "bad_setting"


class BadRequest(EagleError, ValueError):
    """The call is wrong, and would be wrong again."""

    code = "bad_request"


class NotFound(EagleError, LookupError):
    code = "not_found"


class Forbidden(EagleError):
    code = "forbidden"


class Refused(Forbidden):
    """What someone brought from a sign-in provider proves nothing."""


class Conflict(EagleError):
    """The call does not fit the present state, such as a retry of a job that succeeded."""

    code = "conflict"


class TooMany(EagleError):
    """The caller is past one of their limits."""

    code = "rate_limited"

    def __init__(self, limit: str, seconds: float) -> None:
        self.retry_after = math.ceil(seconds)
        super().__init__(f"You have used your {limit}. Try again in {self.retry_after:,} s.")


class Fatal(EagleError):
    """Work that no retry can mend. Its job fails at once, and leaves no dead letter."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)  # both, so that it can cross a process boundary
        self.code, self.message = code, message

    def __str__(self) -> str:
        return self.message


class BadFile(Fatal):
    """The bytes cannot be read."""

    def __init__(self, code: BadFileCode, message: str) -> None:
        super().__init__(code, message)


class Unavailable(EagleError):
    """A shared dependency did not serve a call.

    `part` names it as /health does: database, storage, index, broker, encoder, llm and so on.
    Jobs park if that part's probe fails too, or at once if the error is `certain`, as with an
    expired key or a spent quota.
    """

    code = "unavailable"

    def __init__(self, part: str, reason: str, certain: bool = False) -> None:
        super().__init__(part, reason, certain)
        self.part, self.reason, self.certain = part, reason, certain

    def __str__(self) -> str:
        return f"{self.part} is unavailable: {self.reason}"


class Crash(EagleError):
    """A child process died, hung or ran out of memory."""

    code = "crash"
