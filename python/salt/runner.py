"""Functions of the master."""

from sylvite_client import RunnerClient

__all__ = ["RunnerClient"]
