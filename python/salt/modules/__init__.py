"""Functions that grains import, since they have no `__salt__` in Salt."""
