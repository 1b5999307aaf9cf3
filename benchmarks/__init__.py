"""Timings of dail beside its peers, on equal work."""
