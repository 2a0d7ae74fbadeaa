"""A copy of the stack that shares nothing with the user's."""
