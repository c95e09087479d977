"""One notification service. Its address is a secret, so no message of ours or Apprise's has it."""

from __future__ import annotations

import base64
import hashlib
import logging
import re
from typing import Any, NamedTuple
from urllib.parse import unquote

import apprise
import requests
from apprise.attachment.memory import AttachMemory

from edge_app.config import NotifySettings
from edge_app.core.errors import WatchError

TIMEOUT_SECONDS = 30
MAIL_SUBJECT = "AIpro Watch"


class Pace(NamedTuple):
    """A token bucket, which leaves room under the service's limit for a last message at a stop."""

    burst: int
    interval_seconds: float


PACES = {
    "WeCom Bot": Pace(3, 10),  # 20 a minute, and a picture is a message of its own.
    "Telegram": Pace(3, 10),  # 20 a minute in a group, and so may a picture be.
    "DingTalk": Pace(5, 5),  # 20 a minute.
    "Feishu": Pace(4, 1),  # 5 a second, and 100 a minute.
}
PUBLIC_NTFY_PACE = Pace(30, 400)
"""ntfy.sh takes 250 a day."""
USUAL_PACE = Pace(5, 10)


class Service:
    """`number` is its place in the configuration, from 1."""

    def __init__(self, settings: NotifySettings, number: int) -> None:
        url = settings.url.get_secret_value()
        logging.getLogger("apprise").propagate = False
        self._apprise = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
        if not self._apprise.add(url) or len(self._apprise) != 1:
            raise WatchError(
                f"notify: address {number} is not one Apprise URL, such as ntfys://HOST/TOPIC, "
                "tgram://TOKEN/CHAT or wecombot://KEY."
            )
        self._plugin: Any = self._apprise[0]
        self.kind = str(self._plugin.service_name)
        self._secrets = re.findall(r"[^/?&=:@]{4,}", url.partition("://")[2])

    @property
    def pace(self) -> Pace:
        if self.kind == "ntfy" and (self._plugin.mode == "cloud" or self._plugin.host == "ntfy.sh"):
            return PUBLIC_NTFY_PACE
        return PACES.get(self.kind, USUAL_PACE)

    @property
    def takes_pictures(self) -> bool:
        return self.kind == "WeCom Bot" or bool(self._plugin.attachment_support)

    def send(self, text: str, jpeg: bytes | None) -> None:
        attach = None
        if jpeg and self.kind == "WeCom Bot":
            self._send_wecom_picture(jpeg)
        elif jpeg:
            attach = AttachMemory(jpeg, "snapshot.jpg", "image/jpeg")
        title = f"{MAIL_SUBJECT}: {text.splitlines()[0]}" if self.kind == "E-Mail" else ""
        with self._apprise.notify(
            text, title, body_format="text", attach=attach, timeout=TIMEOUT_SECONDS
        ) as result:
            if not result:
                raise self._failure(" ".join(entry.message for entry in result.logs()))

    def _send_wecom_picture(self, jpeg: bytes) -> None:
        """Apprise drops it, though WeCom takes one."""
        image = {"base64": base64.b64encode(jpeg).decode(), "md5": hashlib.md5(jpeg).hexdigest()}
        try:
            answer = requests.post(
                self._plugin.api_url,
                json={"msgtype": "image", "image": image},
                timeout=self._plugin.request_timeout,
                verify=self._plugin.verify_certificate,
                allow_redirects=False,
            ).json()
        except requests.RequestException as error:
            raise self._failure(f"{type(error).__name__}.") from None
        if answer.get("errcode"):
            raise self._failure(f"errcode {answer['errcode']}: {answer.get('errmsg')}")

    def _failure(self, explanation: str) -> WatchError:
        for secret in sorted(self._secrets, key=len, reverse=True):
            for form in (secret, unquote(secret)):
                explanation = re.sub(re.escape(form), "...", explanation, flags=re.IGNORECASE)
        return WatchError(f"{self.kind} did not take a notification. {explanation[:300]}".strip())
