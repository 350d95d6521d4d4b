"""The scikit-learn classes, and what only they need."""
