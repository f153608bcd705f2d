"""HTTP, by the minion that runs this."""

from functools import partial

from sylvite_worker.native import call

query = partial(call, "http.query")
