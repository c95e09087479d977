"""The process that owns the window. A display that goes away ends it, and not the app."""

from __future__ import annotations

import os
from typing import Any

import pygame

from edge_app.core.rpc import serve

_QUIT_KEYS = (pygame.K_q, pygame.K_ESCAPE)


class Window:
    def open(self, width: int, height: int) -> tuple[None, list[Any]]:
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        os.environ.setdefault("SDL_VIDEO_X11_WMCLASS", "aipro-watch")
        pygame.display.init()
        if pygame.display.get_driver() in ("offscreen", "dummy"):
            raise RuntimeError("no display answers")
        pygame.display.set_caption("AIpro Watch")
        pygame.display.set_mode((width, height), pygame.RESIZABLE)
        return None, []

    def show(self, picture: Any) -> tuple[bool, list[Any]]:
        """Draw a BGR picture, and say whether the user has closed the window."""
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key in _QUIT_KEYS:
                return True, []
            if key == pygame.K_f:
                pygame.display.toggle_fullscreen()
        screen = pygame.display.get_surface()
        assert screen
        image = pygame.image.frombuffer(picture, picture.shape[1::-1], "BGR")
        area = image.get_rect().fit(screen.get_rect())
        if area.size != image.get_size():
            image = pygame.transform.smoothscale(image, area.size)
        screen.fill("black")
        screen.blit(image, area)
        pygame.display.flip()
        return False, []


if __name__ == "__main__":
    serve(Window())
