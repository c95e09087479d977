"""Installs the app on boards. Standard library only: it runs before anything is installed."""
