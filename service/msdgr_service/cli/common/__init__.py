"""The flags, output and connections that several commands share."""
