"""What exploring and replaying return, and their documents."""

from . import describe

__all__ = ["describe"]  # Importing it registers how each type is described.
