"""The mathematics, in NumPy: rows → inputs → hidden rows → sums → weights."""
