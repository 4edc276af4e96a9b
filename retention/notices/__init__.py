"""Telling the systems downstream of erasures, corrections, restrictions and objections."""
