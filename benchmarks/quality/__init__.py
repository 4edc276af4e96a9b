"""The recall-quality benchmarks of docs/recall-quality.md."""
