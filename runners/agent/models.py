"""How a language model is reached, and the options that it runs with."""

import os
import socket
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import urlsplit

from inspect_ai.model import GenerateConfig, Model, get_model

from scoring.errors import UnavailableError, UsageError, quoted

COMPATIBLE = "openai-api/"  # Inspect's provider for any server with OpenAI's interface
RETRIES = 5
REPLY_SECONDS = 7_200  # the client would give up on a slow machine's reply after ten minutes, and ask again


@dataclass(frozen=True)
class ModelOptions:
    base_url: str | None = None
    max_tokens: int | None = None  # of one reply
    reasoning: str | None = None  # off, on, or an effort
    temperature: float | None = None
    seed: int | None = None
    minutes: float | None = None  # of the whole run

    @property
    def facts(self) -> dict[str, Any]:
        """For the run log, which is published: an address loses its password and its query."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.base_url:
            address = urlsplit(self.base_url)
            given["base_url"] = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"
        return given

    def model(self, name: str) -> Model:
        """Open models switch reasoning in their chat template, and hosted ones by an effort."""
        config: dict[str, Any] = {"max_tokens": self.max_tokens, "temperature": self.temperature, "seed": self.seed}
        is_open, arguments = bool(self.base_url) or name.startswith(("hf/", "vllm/", "sglang/")), {}
        if is_open and self.reasoning in ("on", "off"):
            switch = {"enable_thinking": self.reasoning == "on"}
            if name.startswith("hf/") and not self.base_url:
                arguments = switch
            else:
                config["extra_body"] = {"chat_template_kwargs": switch}
        elif self.reasoning:
            config["reasoning_effort"] = {"off": "none", "on": "medium"}.get(self.reasoning, self.reasoning)
        if not self.base_url:
            return get_model(name, config=GenerateConfig(**config), **arguments)
        _require_server(self.base_url)
        return get_model(
            name if name.startswith(COMPATIBLE) else f"{COMPATIBLE}server/{name}",
            config=GenerateConfig(**config, max_retries=RETRIES),
            base_url=self.base_url,
            api_key=os.environ.get("MATBOARD_MODEL_KEY") or "none",
            strict_tools=False,  # or every optional argument of a tool would be required
            client_timeout=REPLY_SECONDS,
        )


def _require_server(url: str) -> None:
    """Inspect would try again for minutes, in silence."""
    try:
        address = urlsplit(url)
        place = (address.hostname, address.port or {"http": 80, "https": 443}[address.scheme])
    except (ValueError, KeyError):
        raise UsageError(f"--base-url is {quoted(url)}. Give an address like http://localhost:8080/v1.") from None
    if address.hostname in ("localhost", "127.0.0.1", "::1"):  # any other may lie behind a proxy
        try:
            socket.create_connection(place, timeout=10).close()
        except OSError:
            raise UnavailableError(f"No server answers at port {place[1]} of {place[0]}. Start it.") from None
