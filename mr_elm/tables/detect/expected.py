"""The model's expectations now stand beside the header rules."""

from mr_elm.tables.detect.header import Expected as Expected
