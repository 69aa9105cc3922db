"""Telling the person who started a run how far it is. None of this reaches the agent."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from inspect_ai.model import ModelOutput

from runners.agent.tools import has_call_as_text
from scoring.errors import listed

log = logging.getLogger(__name__)
QUIET_SECONDS = 60


class Reporter:
    def __init__(self) -> None:
        self._started = self._last = time.monotonic()
        self._turns = 0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def turn(self, output: ModelOutput, tokens: int, submissions: int) -> None:
        self._turns += 1
        calls = listed(call.function[:40] for call in output.message.tool_calls or ()) or "no tool"
        cut = " Its reply was cut at the limit on its length." if output.stop_reason == "max_tokens" else ""
        self._say(f"Turn {self._turns} called {calls}. Submissions: {submissions}. Tokens: {tokens:,}.{cut}")
        if has_call_as_text(output) and not cut:
            log.warning("Its reply holds a tool call as text, so no tool ran. Check that the server parses such calls.")

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A slow model, or a slow tool, must not look like a hang."""
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(QUIET_SECONDS / 10):
                if time.monotonic() - self._last > QUIET_SECONDS:
                    self._say(f"Turn {self._turns + 1} is still going.")

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _say(self, text: str) -> None:
        self._last = time.monotonic()
        log.info("%d:%02d %s", *divmod(self.seconds, 60), text)
