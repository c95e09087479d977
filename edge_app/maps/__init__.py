"""Large aerial pictures: reading them by window, and placing their tiles on the earth."""
