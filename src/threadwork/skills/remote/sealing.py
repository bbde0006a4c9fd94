"""An answer may hold a secret, so it is sealed (RFC 9180) to a key that never leaves the worker's memory."""

import msgspec
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from threadwork.skills.remote.messages import Answer, Outcome

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


def seal(execution: str, number: int, outcome: Outcome, public_key: bytes) -> Answer:
    recipient = X25519PublicKey.from_public_bytes(public_key)
    sealed = _SUITE.encrypt(msgspec.json.encode(outcome), recipient, f"{execution}#{number}".encode())
    return Answer(execution, number, sealed)


def unseal(answer: Answer, key: X25519PrivateKey) -> Outcome:
    plain = _SUITE.decrypt(answer.sealed, key, f"{answer.execution}#{answer.number}".encode())
    return msgspec.json.decode(plain, type=Outcome)
