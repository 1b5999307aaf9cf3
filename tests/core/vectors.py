"""Made-up feature vectors."""

import numpy as np


def blobs(per_pair=20, width=12, noise=0.3, seed=0):
    """Vectors, labels and domains, of four classes in two domains."""
    centres = 2 * np.random.default_rng(99).normal(size=(4, 2, width))
    labels, domains = np.divmod(np.arange(8 * per_pair) % 8, 2)
    vectors = centres[labels, domains] + noise * np.random.default_rng(seed).normal(size=(len(labels), width))
    return vectors.astype(np.float32), labels, domains
