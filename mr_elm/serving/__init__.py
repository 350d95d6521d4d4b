"""A model as an ONNX graph, from raw columns to predictions. `whole.py` joins the parts.

Each part does in ONNX what its namesake in `elm/` or `tables/` does in NumPy, and the tests compare
the two. Whole numbers are held in doubles, where they are exact, so the hidden rows are equal.
"""
