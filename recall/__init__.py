"""Models, retrieval, the gate and its calibration."""
