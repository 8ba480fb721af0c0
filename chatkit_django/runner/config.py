"""An agent's instructions and bumblehive configuration, for one run."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bumblehive import BumblehiveConfig
from django.core.exceptions import ImproperlyConfigured

from ..protocol.values import clean, clean_text, dumps


def resolve(given: Mapping[str, Any], *, is_static: bool) -> BumblehiveConfig:
    """Fill in the model, key and URL from the environment."""
    config = BumblehiveConfig.from_mapping(given)
    provider, url = config.provider, os.environ.get("BUMBLEHIVE_BASE_URL")
    # A function may return a tenant's own URL, which must never get the site's key.
    trusted = is_static or provider.base_url in (None, url)
    provider = replace(
        provider,
        model=provider.model or os.environ.get("BUMBLEHIVE_MODEL"),
        base_url=provider.base_url or url,
        api_key=provider.api_key or (os.environ.get("BUMBLEHIVE_API_KEY") if trusted else None),
    )
    for server in () if is_static else config.mcp_servers:
        # Any other address is taken for a script to run, which a tenant must not be able to choose.
        if not server.url.startswith(("http://", "https://")) or os.path.exists(server.url):
            raise ImproperlyConfigured(f"MCP server {server.name!r} comes from a function, so it needs an HTTP URL.")
    return replace(config, provider=provider)


def system_prompt(instructions: str, skills: str, config: BumblehiveConfig) -> str:
    """Return what the host wrote and nothing else. bumblehive's own prompt describes the server."""
    sections = [instructions or config.agent.instructions, skills]
    if config.agent.dynamic_context:
        sections.append(f"Context: {dumps(clean(config.agent.dynamic_context))}")
    return clean_text("\n\n".join(str(section) for section in sections if section))
