"""Turns windows of processing time into findings and verdicts. It does no I/O and reads no clock.

A gap is the natural logarithm of a ratio, so that gaps add up: 0.69 is twice as long. NaN is a figure that is not
known, and fails every comparison.
"""
