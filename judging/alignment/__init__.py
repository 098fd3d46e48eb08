"""How far the judge agrees with people: the report, judge cards and inline verdicts."""
