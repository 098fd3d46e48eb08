import numpy as np

from stats.alternative_annotator import contests


def label_contests(people, judge, scores):
    """From label positions, where negative is no answer, and a score for each pair of labels."""
    return contests(people, [judge], lambda a, b: np.where((a >= 0) & (b >= 0), scores[a, b], np.nan))[0]
