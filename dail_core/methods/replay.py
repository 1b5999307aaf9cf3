"""Replay: fine-tune on the incoming images and the memory."""

from dail_core.methods.base import Method


class Replay(Method):
    title = "Replay"
    replayable = True
