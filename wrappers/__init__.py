"""Wrappers that each add one thing to `SWMMEnv`."""

import lazy_loader

# The names in __init__.pyi load on first use, so only `RLlibAdapter` loads Ray.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
