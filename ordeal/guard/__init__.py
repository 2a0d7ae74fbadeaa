"""Keep a finding as a committed guard, and check every guard in CI."""

from .exploring import explore
from .promotion import Finding, promote
from .results import GuardResult, VerifyResult
from .verification import verify

__all__ = ["Finding", "GuardResult", "VerifyResult", "explore", "promote", "verify"]
