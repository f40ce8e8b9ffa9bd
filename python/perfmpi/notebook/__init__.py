"""`%load_ext perfmpi`. It only asks and displays: `perfmpi notebook` samples, and `perfreport notebook` reports."""
