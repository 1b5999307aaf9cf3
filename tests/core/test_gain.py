"""The method's reason to exist, on the built-in digits at a size that trains in seconds."""

import dail

SMALL = {
    "seed": 1,
    "evaluate": "validation",
    "data.split": "NCD",
    "data.sessions": 4,
    "data.image_size": 8,
    "data.max_per_pair": 40,
    "memory.size": 40,
    "mixture.m": 5,
    "mixture.lambda_warmup": 2,
    "train.epochs": 8,
    "train.batch_size": 32,
}


def test_the_mixture_keeps_old_domains_that_der_loses(tmp_path):
    der, ours = (
        dail.run("digits", SMALL | {"mixture.enabled": enabled}, store=tmp_path, device="cpu", quiet=True)
        for enabled in (False, True)
    )

    assert ours.final_accuracy > der.final_accuracy + 25
