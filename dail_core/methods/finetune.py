"""Finetune, the lower bound: train on the incoming images alone."""

from dail_core.methods.memoryless import Memoryless


class Finetune(Memoryless):
    title = "Finetune"
    table_bound = "lower"
    replayable = True
    default_settings = {"mixture.enabled": False}
