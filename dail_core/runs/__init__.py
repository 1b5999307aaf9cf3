"""A run as a chain of stages: planning it, walking it and recording it. Planning needs no torch."""
