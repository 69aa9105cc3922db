"""Metrics, as plain functions whose last argument is `weights`: how often each item counts.

`weights` may have leading axes, so one call scores many bootstrap resamples. A result is not finite where its metric
is undefined.
"""
