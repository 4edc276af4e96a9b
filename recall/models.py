"""The path by which programs import `Models` since the first release."""

from attestmem.models.inference import Models

__all__ = ["Models"]
