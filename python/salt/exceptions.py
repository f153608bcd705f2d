"""The errors that modules raise and scripts catch."""

from __future__ import annotations

from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "") -> None:
        super().__init__(message)
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    """A function could not do its work."""

    def __init__(self, message: Any = "", info: Any = None) -> None:
        self.error, self.info = str(message), info
        self.strerror_without_changes = self.error
        super().__init__(f"{message}. Additional info follows:\n\n{info}" if info else message)


class SaltInvocationError(SaltException, TypeError):
    """A function was asked for something that makes no sense."""


class CommandNotFoundError(SaltException):
    """A program that a function needs is not installed."""


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class MinionError(SaltException):
    pass


class SaltRenderError(SaltException):
    pass


class SaltConfigurationError(SaltException):
    pass


class SaltRunnerError(SaltException):
    pass


class SaltClientError(SaltException):
    pass


class SaltReqTimeoutError(SaltException):
    pass


class SaltTimeoutError(SaltException):
    pass


class SaltCacheError(SaltException):
    pass


class TimedProcTimeoutError(SaltException):
    pass


class AuthenticationError(SaltException):
    pass


class AuthorizationError(SaltException):
    pass


class NotImplemented(SaltException):
    pass
