"""Which classes the user has given Hypothesis a strategy for. This does not load Hypothesis."""

import sys
from collections.abc import Container
from importlib.util import find_spec

_TYPES = "hypothesis.strategies._internal.types"


def registry() -> Container[type] | None:
    """Return the classes that have a strategy, or None if Hypothesis keeps them elsewhere now."""
    if "hypothesis" not in sys.modules or (_TYPES not in sys.modules and find_spec(_TYPES)):
        return ()  # Registering one would have loaded it.
    return getattr(sys.modules.get(_TYPES), "_global_type_lookup", None)


def is_registered(cls: type) -> bool:
    """Whether the user may have told Hypothesis how to make this class. No public call says.

    If we cannot tell, the class goes to `from_type`, which does know. Calling its constructor
    ourselves could give a witness that the user's strategy rules out.
    """
    known = registry()
    return known is None or cls in known
