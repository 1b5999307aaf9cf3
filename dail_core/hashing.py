"""Content digests, by which all work is identified."""

import hashlib
import json

DIGEST_LENGTH = 32


def digest_bytes(*parts: bytes | memoryview) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part)
    return hasher.hexdigest()[:DIGEST_LENGTH]


def digest(*values: object) -> str:
    """A digest of JSON values that does not depend on the order of keys."""
    return digest_bytes(json.dumps(values, sort_keys=True).encode())


def derive_seed(*parts: int | str) -> int:
    """A seed that depends on its parts alone, never on what the process ran before."""
    return int(digest(*parts)[:15], 16)
