"""Programs with planted faults and known answers, and the score of perfmpi's findings on them."""
