"""Hadoop Streaming and Amazon EMR."""
