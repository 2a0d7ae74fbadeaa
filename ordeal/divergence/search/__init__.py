"""Looking for an input on which two versions differ, and for the simplest such input."""
