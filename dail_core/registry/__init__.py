"""Finds methods, heads, backbones, memory rules and augmentations by name, whether built in or a user's own."""
