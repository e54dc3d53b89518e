"""The msdgr service: its server, its storage, its commands, and the tools that call it."""
