"""The five states of a row. docs/verification.md defines them."""

from enum import StrEnum


class State(StrEnum):
    VERIFIED = "verified"
    MISMATCH = "mismatch"
    INVALID = "invalid"
    PENDING = "pending"
    REPORTED = "reported"
