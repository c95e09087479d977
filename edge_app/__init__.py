"""AIpro Watch: a camera watches, a model judges, and a pin, a screen or a message says so."""

__version__ = "0.1.0"
