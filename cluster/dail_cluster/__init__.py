"""Where a sweep runs: Ray start-up, Train workers, Tune trials and the broker between them."""
