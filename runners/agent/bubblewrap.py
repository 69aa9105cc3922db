"""A sandbox that needs no daemon: each command runs in new Linux namespaces, which bubblewrap sets up."""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import Any

from inspect_ai.util import ExecResult, SandboxEnvironment, SandboxEnvironmentLimits, sandboxenv
from inspect_ai.util import subprocess as run_process
from packaging.requirements import Requirement
from pydantic import BaseModel

from scoring import limits
from scoring.errors import UnavailableError, listed

SYSTEM = [f"{top}/{name}" for top in ("", "/usr") for name in ("bin", "lib", "lib64")]
SYSTEM += ["/etc/alternatives", "/etc/ld.so.cache"]
FOR_NETWORK = ["/etc/resolv.conf", "/etc/ssl/certs", "/usr/share/ca-certificates"]
WRITABLE = {"workspace": "/workspace", "tmp": "/tmp", "shm": "/dev/shm"}
PACKAGES, NOBODY, MOST_PROCESSES = "/opt/packages", "65534", 64


class Confinement(BaseModel, frozen=True):
    packages: tuple[str, ...] = ()  # of this environment, with all that they need; no other is visible
    network: bool = False
    megabytes: int = 4_096  # of address space, for each process
    seconds: int = 300  # for a command that states no limit


@sandboxenv(name="bubblewrap")
class Bubblewrap(SandboxEnvironment):
    """Files stay between commands, and processes do not."""

    def __init__(self, confinement: Confinement) -> None:
        super().__init__()
        self._seconds = confinement.seconds
        self._folder = tempfile.TemporaryDirectory(prefix="matboard-sandbox-", ignore_cleanup_errors=True)
        self._options = _options(confinement, Path(self._folder.name))
        most = {"as": confinement.megabytes * limits.MB, "fsize": limits.FILE_BYTES, "nproc": MOST_PROCESSES, "core": 0}
        self._limits = ["prlimit", *(f"--{name}={value}" for name, value in most.items()), "--"]

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> Confinement:
        return Confinement(**config)

    @classmethod
    async def sample_init(cls, task_name: str, config: Any, metadata: dict[str, str]) -> dict[str, SandboxEnvironment]:
        return {"default": cls(config or Confinement())}

    @classmethod
    async def sample_cleanup(cls, task_name: str, config: Any, environments: dict[str, Any], interrupted: bool) -> None:
        for environment in environments.values():
            environment.as_type(cls)._folder.cleanup()

    def command(self, words: list[str], cwd: str | None = None, env: dict[str, str] | None = None) -> list[str]:
        """bubblewrap itself starts with no variables, since the sandbox could read those of its first process."""
        variables = [word for pair in (env or {}).items() for word in ("--setenv", *pair)]
        place = ["--chdir", str(Path(WRITABLE["workspace"], cwd or ""))]
        return ["env", "-i", str(shutil.which("bwrap")), *self._options, *variables, *place, *self._limits, *words]

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        return await self._run(self.command(cmd, cwd, env), input, timeout, text=True)

    async def write_file(self, file: str, contents: str | bytes, **_: Any) -> None:
        """From within, as reading is, so that no link that the model made leads out."""
        script = 'mkdir -p -- "$(dirname -- "$0")" && cat > "$0"'
        if not (result := await self.exec(["sh", "-c", script, file], contents)).success:
            raise PermissionError(result.stderr)

    async def read_file(self, file: str, text: bool = True, **_: Any) -> Any:
        if not (result := await self._run(self.command(["cat", "--", file]), None, None, text=False)).success:
            raise FileNotFoundError(2, result.stderr.decode(errors="replace"), file)
        return result.stdout.decode() if text else result.stdout

    async def _run(self, command: list[str], stdin: str | bytes | None, seconds: int | None, *, text: bool) -> Any:
        most = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        return await run_process(command, text, input=stdin, timeout=seconds or self._seconds, output_limit=most)


def require_bubblewrap(confinement: Confinement) -> None:
    """Before any token is spent."""
    if not shutil.which("bwrap"):
        raise UnavailableError("bubblewrap is not installed. Install the package bubblewrap, as from conda-forge.")
    sandbox = Bubblewrap(confinement)
    with sandbox._folder:
        result = subprocess.run(sandbox.command(["python3", "-c", ""]), capture_output=True, text=True, check=False)
    if result.returncode:
        raise UnavailableError(
            f"bubblewrap cannot start a sandbox here: {result.stderr.strip()[-300:]}",
            "It needs user namespaces, which an administrator can allow. Or use --sandbox docker.",
        )


def _options(confinement: Confinement, folder: Path) -> list[str]:
    options = ["--unshare-all", "--unshare-user", "--uid", NOBODY, "--gid", NOBODY, "--cap-drop", "ALL"]
    options += ["--die-with-parent", "--new-session", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"]
    if confinement.network:
        options.append("--share-net")
    for name, place in WRITABLE.items():
        (folder / name).mkdir()
        options += ["--bind", str(folder / name), place]

    python = Path(sys.executable).resolve()
    base = {"base": sys.base_prefix, "platbase": sys.base_prefix}
    for path in (
        *SYSTEM,
        *(FOR_NETWORK if confinement.network else ()),
        str(Path(sys.base_prefix, "lib")),
        str(python),
    ):
        options += ["--ro-bind-try", path, path]
    if Path(installed := sysconfig.get_path("purelib", vars=base)).is_relative_to(Path(sys.base_prefix, "lib")):
        options += ["--tmpfs", installed, "--remount-ro", installed] if Path(installed).is_dir() else []
    for path in _installed(confinement.packages):
        options += ["--ro-bind", str(path), f"{PACKAGES}/{path.name}"]
    options += ["--symlink", str(python), "/opt/bin/python3", "--symlink", str(python), "/opt/bin/python"]
    variables = {"PATH": "/opt/bin:/usr/bin:/bin", "HOME": WRITABLE["workspace"], "PYTHONPATH": PACKAGES}
    variables |= {"PYTHONHOME": sys.base_prefix, "LANG": "C.UTF-8", "OMP_NUM_THREADS": "1"}
    options += [word for pair in variables.items() for word in ("--setenv", *pair)]
    return [*options, "--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]


def _installed(names: Iterable[str]) -> list[Path]:
    """The top-level files and folders of these packages, and of those that they need."""
    waiting, seen, missing = list(names), set(), []
    paths: dict[str, Path] = {}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        try:
            package = distribution(name)
        except PackageNotFoundError:
            missing.append(name)
            continue
        tops = {file.parts[0] for file in package.files or ()} - {"..", "__pycache__"}
        paths |= {top: Path(str(package.locate_file(top))) for top in tops}
        needs = map(Requirement, package.requires or ())
        waiting += [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    if missing:
        raise UnavailableError(f"The sandbox takes {listed(missing)} from this environment. Install what it lacks.")
    return [path for _, path in sorted(paths.items()) if path.exists()]
