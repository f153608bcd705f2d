"""Maps that keep their order."""

from collections import OrderedDict

__all__ = ["OrderedDict"]
