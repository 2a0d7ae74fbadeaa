"""Annotations and signatures, without evaluating names that only a type checker has.

From Python 3.14, looking at an annotation runs it.
"""

import inspect
import sys
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def annotations_of(thing: Any) -> dict[str, Any]:
        try:
            return get_annotations(thing)
        except Exception:  # As text, they are what `from __future__ import annotations` gives.
            return get_annotations(thing, format=Format.STRING)

    def signature(function: Any) -> inspect.Signature:
        try:
            return inspect.signature(function)
        except Exception:
            return inspect.signature(function, annotation_format=Format.STRING)

else:

    def annotations_of(thing: Any) -> dict[str, Any]:
        own = vars(thing).get("__annotations__") if isinstance(thing, type) else None
        found = own if isinstance(thing, type) else thing.__annotations__
        return found if isinstance(found, dict) else {}

    def signature(function: Any) -> inspect.Signature:
        return inspect.signature(function)
