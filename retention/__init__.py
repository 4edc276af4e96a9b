"""Erasure, holds, retention policies and privacy requests."""
