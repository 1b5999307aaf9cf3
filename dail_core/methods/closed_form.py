"""What the methods share that leave the network as it is, and learn in their head."""

from dail_core.methods.base import Method


class ClosedForm(Method):
    trains_network = False
    refuses_mixture = "trains nothing, and has a head of its own"
    fixed_settings = {"memory.size": 0}
    ignored_settings = ("memory.per_class", "memory.balance", "memory.selection")
