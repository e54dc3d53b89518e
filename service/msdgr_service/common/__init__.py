"""What the server, the tools and the commands all use: settings, logs and private files."""
