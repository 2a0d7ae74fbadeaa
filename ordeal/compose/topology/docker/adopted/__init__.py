"""The user's own containers and data, used with their consent and left as they were found."""
