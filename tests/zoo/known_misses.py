"""The stored cases that perfreport gets wrong. The tests fail on any other miss, and on one of these that is mended."""

# A case's name, and the checks of score.py that it fails, in their order there. Give the reason in a comment.
KNOWN_MISSES = {
    # Two creeps that are dated a bin later than the moment at which their steps are 25 % slower.
    "message_backlog-status_reports": ["onset"],
    "message_growth-migration": ["onset"],
    # The processor also became slower in this run, and has the rest of the cost.
    "unexplained-k_means": ["lost"],
}
