"""Installs the app on boards. It needs only Python and pip, as nothing else is there yet."""
