"""Notifications to people's phones and mail, through Apprise."""

from __future__ import annotations

from typing import TYPE_CHECKING

from edge_app.config import Config

if TYPE_CHECKING:
    from edge_app.outputs.notify.service import Service


def open_services(config: Config) -> list[Service]:
    """This checks each address, and sends nothing. Apprise loads only if there is one."""
    if not config.notify:
        return []
    from edge_app.outputs.notify.service import Service

    return [Service(person, number) for number, person in enumerate(config.notify, 1)]
