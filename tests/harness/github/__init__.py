"""A strict stand-in for GitHub, on loopback, over a real bare repository."""

from tests.harness.github.hub import ACCOUNT, NAME, TOKEN
from tests.harness.github.scene import shipping_to_github

__all__ = ["ACCOUNT", "NAME", "TOKEN", "shipping_to_github"]
