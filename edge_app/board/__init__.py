"""The Orange Pi AIpro and its NPU: pins, status and checks."""
