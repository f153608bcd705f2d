"""Runs the modules of a user, and those of Salt, for a Sylvite minion or master."""
