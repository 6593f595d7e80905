"""The one family of errors that users see. Each names its cause and the way out."""

from typing import Any


class LoanleafError(Exception):
    """`code` is stable; `extra` holds further members of the problem document, such as `errors`."""

    def __init__(self, code: str, detail: str, **extra: Any) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.extra = extra

    def __str__(self) -> str:
        return self.detail

    def as_data(self) -> dict[str, Any]:
        return {"code": self.code, "detail": self.detail, **self.extra}


class InvalidError(LoanleafError):
    """The input cannot be used as it is."""


class TooLargeError(LoanleafError):
    """The input is past a stated limit."""


class NotFoundError(LoanleafError):
    """Nothing has that name or id."""


class ConflictError(LoanleafError):
    """The request is sound, but the present state forbids it."""


class GoneError(LoanleafError):
    """What was asked for has been erased."""


class UnauthorizedError(LoanleafError):
    """No valid key was shown."""


class ForbiddenError(LoanleafError):
    """The key's role does not allow this."""


class UnavailableError(LoanleafError):
    """The service cannot keep its promises right now, and the caller should retry."""
