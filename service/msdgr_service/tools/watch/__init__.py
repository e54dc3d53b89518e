"""`msdgr watch`: follows the faces at a camera, asks for a decision, and opens the door."""
