"""Heads: the classification loss, prediction and growth. One module for each kind."""
