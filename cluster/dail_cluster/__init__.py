"""Where a sweep runs: Ray start-up, Train workers, Tune trials and the broker between them."""

DEFAULT_WAIT = 1800
"""Seconds for a first worker's room. A cloud's node has to boot, and to pull an image of several GB."""

DEFAULT_LIMIT = 45
"""Seconds for a checkup, which leaves the rest of a minute for starting and stopping."""
