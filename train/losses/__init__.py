"""The losses, with the targets that they need."""
