"""The demo site with the plain assistant, and no per-user limits, since one user plays every client."""

from project.settings import *  # noqa: F403
from project.settings import CHATKIT

LIMITS = ("RUNS_PER_MINUTE", "MAX_ACTIVE_RUNS", "MAX_STREAMS", "FRAMES_PER_MINUTE")
CHATKIT = {**CHATKIT, "AGENTS": [], **dict.fromkeys(LIMITS)}
