"""Any source as one lazy frame."""
