"""The demo site with the plain assistant, and no per-user limits, since one user plays every client."""

from project.settings import *  # noqa: F403
from project.settings import CHATKIT

CHATKIT = {**CHATKIT, "AGENTS": [], "RUNS_PER_MINUTE": None, "MAX_ACTIVE_RUNS": None, "MAX_STREAMS": None}
