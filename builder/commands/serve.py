"""`matboard serve`"""

import logging
import tempfile
import threading
import time
from argparse import Namespace
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from builder.site.build import build_site
from builder.site.edition import SOURCES
from scoring.errors import InputError, MatboardError
from scoring.protocols.catalogue import default_root

log = logging.getLogger(__name__)


class Handler(SimpleHTTPRequestHandler):
    """Answers a wrong address with the site's own page for that, as GitHub Pages does."""

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        if code == HTTPStatus.NOT_FOUND and (page := Path(self.directory, "404.html")).exists():
            self.error_message_format = page.read_text(encoding="utf-8").replace("%", "%%")
        super().send_error(code, message, explain)


def run(arguments: Namespace) -> int:
    root = default_root(arguments.root)
    with tempfile.TemporaryDirectory() as scratch:
        site = Path(scratch, "site")
        try:
            server = ThreadingHTTPServer(("127.0.0.1", arguments.port), partial(Handler, directory=site))
        except (OSError, OverflowError) as error:
            raise InputError(f"Port {arguments.port} cannot be used ({error}). Choose another with --port.") from error
        built = _modification_times(root)
        build_site(root, site, fetch=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"Serving http://127.0.0.1:{server.server_port}/ until Ctrl-C.", flush=True)
        while True:
            time.sleep(1)
            try:
                if (now := _modification_times(root)) != built:
                    built = now
                    log.info("Rebuilt: %s.", build_site(root, site, fetch=False))
            except (MatboardError, FileNotFoundError) as error:
                log.warning("The last site stays up.\n%s", error)


def _modification_times(root: Path) -> dict[Path, int]:
    paths = [path for name in SOURCES for path in (*root.glob(name), *(root / name).rglob("*"))]
    return {path: path.lstat().st_mtime_ns for path in paths}
