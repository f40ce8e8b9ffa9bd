"""The stored cases that perfreport gets wrong. The tests fail on any other miss, and on one of these that is mended."""

# A case's name, and the checks of score.py that it fails, in their order there. Give the reason in a comment.
KNOWN_MISSES = {}
