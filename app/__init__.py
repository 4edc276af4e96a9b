"""Memory for AI agents that says when it does not know, forgets when it must, and proves both."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attestmem.public import *  # noqa: F403
else:
    # The public names are imported on first use, so that the command line and the verifier start quickly.

    _FUNCTIONS = ("read_policy", "read_register", "restore", "verify_offline")

    def __getattr__(name):
        if name == "__all__" or name in _FUNCTIONS or name[:1].isupper():
            public = {
                key: value for key, value in vars(import_module("attestmem.public")).items() if key[0] != "_"
            }
            if name == "__all__" or name in public:
                return public.get(name, sorted(public))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__getattr__("__all__")]
