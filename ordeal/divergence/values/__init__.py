"""Values as plain data, which can be copied, sent to another process, saved and shown."""
