"""Guides: from text, and what the user knows, to weights on spans."""

from cgilightning.settings import Registry

GUIDES = Registry(
    "cgilightning.guides.base:Guide",
    none="cgilightning.guides.base:NoGuide",
    multilingual="cgilightning.guides.multilingual:MultilingualGuide",
)
