"""The commands that read the trail, and write and verify reports."""
