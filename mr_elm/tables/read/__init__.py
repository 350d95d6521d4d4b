"""Bytes to typed rows, by a layout that is already known. Nothing here guesses."""
