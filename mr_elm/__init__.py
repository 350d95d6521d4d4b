"""Extreme learning machines trained by MapReduce."""

__version__ = "0.1.0"
