"""Experiment trackers. Each gets a run's curves from the store, in a process of its own that no run depends on."""
