"""Playing traffic against the one state machine, and explaining what it did."""
