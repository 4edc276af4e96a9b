"""Fitting a calibration on labelled questions, and evaluating recall on them."""
