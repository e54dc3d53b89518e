"""Times every feature through each of its interfaces, at a usual size and at ten times that."""
