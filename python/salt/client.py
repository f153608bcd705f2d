"""Jobs for minions."""

from sylvite_client import LocalClient, get_local_client

__all__ = ["LocalClient", "get_local_client"]
