"""Other people's programs, healthy and with a fault put in from outside, and the score of perfmpi's findings on them."""
