"""The sizes past which input is refused. docs/input.md lists them for users."""

LINE_BYTES = 4 * 2**20
COLUMNS = 20_000
INPUTS = 30_000  # columns after categories are expanded; keeps X·W exact in float64
CLASSES = 5_000
TARGETS = 1_000
WEIGHT = 1e12  # of one row
TOTAL_WEIGHT = 1e21  # of all rows; keeps wide sums within their three digits
NODES = 20_000  # in one network
ALL_NODES = 100_000  # nodes × members
CELLS = 400_000_000  # nodes² × members, and inputs × nodes × members
