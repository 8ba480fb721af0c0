"""Builds the chat element's bundle into the wheel and the sdist, so that installing either needs no Node."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLE = "chatkit_django/static/chatkit_django/chat"
NO_NPM = (
    "chatkit-django's chat page is built from TypeScript, and `npm` is not on PATH. Install Node.js 20.19 or later "
    "and try again, or install a wheel or an sdist of chatkit-django: those hold the built page and need no Node."
)


class BundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        # The bundle is ignored by git, and so would be left out.
        build_data["artifacts"].append(f"/{BUNDLE}/")
        is_sdist = (root / "PKG-INFO").exists()
        if is_sdist and (root / BUNDLE / "chat.js").exists():
            return
        npm = shutil.which("npm")
        if npm is None:
            self.app.abort(NO_NPM)
        frontend = root / "frontend"
        # npm writes this file as it installs, so an older one is from before the lock file changed.
        installed = frontend / "node_modules/.package-lock.json"
        if not installed.exists() or installed.stat().st_mtime < (frontend / "package-lock.json").stat().st_mtime:
            subprocess.run([npm, "ci", "--include=dev", "--ignore-scripts"], cwd=frontend, check=True)
        subprocess.run([npm, "run", "build"], cwd=frontend, check=True)
