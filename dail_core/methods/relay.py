"""Relay: each session trains a copy of the last network by itself, and a closed-form head reads all of them.

It keeps what DER keeps, but no old network runs during training, so a session costs the same however many came before.
"""

from dail_core.heads.by_arrival import ByArrivalHead
from dail_core.methods.base import Method


class Relay(Method):
    title = "Relay"
    head_type = ByArrivalHead
    keeps_extractors = True
    trains_alone = True
    replayable = True
    refuses_mixture = "trains on the newest network alone, and has its mixture in closed form as method.read_out"
    default_settings = {"method.read_out": "mda"}
    fixed_settings = {"method.head": None}
