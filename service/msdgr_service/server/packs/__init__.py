"""The packs that a server uses, their calibrations, and the move of a gallery to another pack."""
