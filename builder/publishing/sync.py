"""After a merge: score what it changed, and push the receipts."""

import logging
from contextlib import suppress
from pathlib import Path

from builder.git import changed_paths, git
from builder.publishing.renewal import renew_all
from builder.records.model import RECEIPTS
from builder.records.repository import read_repository
from builder.verification.inventory import Inventory
from builder.verification.store import ReceiptStore
from builder.verification.subjects import Subject
from scoring.errors import InputError, raise_problems
from scoring.kinds.base import Options

log = logging.getLogger(__name__)

# The last commit whose receipts were made here. Unlike a push's own range, it also covers merges whose run was
# skipped or failed, and no pull request can move it.
SYNCED = "refs/matboard/synced"
ATTEMPTS = 5
AUTHOR = {"NAME": "github-actions[bot]", "EMAIL": "41898282+github-actions[bot]@users.noreply.github.com"}


def sync(root: Path, options: Options) -> None:
    if git(root, "status", "--porcelain", "--untracked-files=all", "--", "."):
        raise InputError("The working tree has changes. Run 'matboard sync' in a clean clone of the main branch.")
    if not (branch := git(root, "branch", "--show-current")):
        raise InputError("No branch is checked out. Run 'matboard sync' in a clean clone of the main branch.")
    identity = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in AUTHOR.items()}
    for attempt in range(1, ATTEMPTS + 1):
        git(root, "pull", "--quiet", "--ff-only", "origin", branch)
        git(root, "fetch", "--quiet", "--prune", "origin", "+refs/matboard/*:refs/matboard/*")
        merged = git(root, "rev-parse", "HEAD")
        _verify(root, git(root, "for-each-ref", "--format=%(objectname)", SYNCED), options)
        changes = git(root, "status", "--porcelain", "--ignored", "--", RECEIPTS)
        if changes:
            message = f"Add receipts for {merged[:12]} [skip ci]"  # a deploy key's push would start every workflow
            git(root, "add", "--all", "--force", "--", RECEIPTS)
            git(root, "commit", "--quiet", "--allow-empty", "--message", message, **identity)
        if not changes or not (refusal := _refusal(root, f"HEAD:refs/heads/{branch}")):
            _refusal(root, f"+HEAD:{SYNCED}")  # without the ref, the next run only has more to score
            return
        git(root, "fetch", "--quiet", "origin", branch)
        if attempt < ATTEMPTS and git(root, "rev-parse", "FETCH_HEAD") != merged:
            git(root, "reset", "--quiet", "--hard", merged)  # drops only the commit made above
            log.info("Another merge came first. Starting again from there.")
            continue
        git(root, "reset", "--quiet", merged)  # the receipts stay, for the build
        if not git(root, "diff", "--name-only", "--", RECEIPTS):  # every committed receipt stood
            _refusal(root, f"+HEAD:{SYNCED}")
        log.warning("The receipts could not be pushed, and stay in this folder for the build. %s", refusal)
        return


def _refusal(root: Path, refspec: str) -> str:
    """Push, and return why that failed, if it did."""
    try:
        git(root, "push", "--quiet", "origin", refspec)
    except InputError as error:
        return str(error)
    return ""


def _verify(root: Path, synced: str, options: Options) -> None:
    """Without a commit to start from, everything is scored, and receipts that are out of reach are kept."""
    repository = read_repository(root)
    raise_problems(repository.maintainers_problems())
    inventory, store = Inventory(repository, fetch=True), ReceiptStore(repository)
    paths = changed_paths(root, synced) if synced else set()
    touched = {subject.key for record in repository.touched_by(paths) for subject in inventory.of_record(record)}
    for path in paths:
        # No receipt that came with a merge stands, not even one that only a later merge would bring to life.
        if path.startswith(f"{RECEIPTS}/") and not (root / path).is_dir():
            (root / path).unlink(missing_ok=True)
            with suppress(InputError):  # the one made here before, if there was one, has the row's history
                git(root, "--literal-pathspecs", "restore", f"--source={synced}", "--", path)

    def is_wanted(subject: Subject) -> bool:
        return not synced or subject.key in touched or store.is_due(subject)

    renew_all(inventory, store, is_wanted, options)
