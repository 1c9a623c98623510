"""Upper bounds on risk, each with the kind of guarantee behind it. See docs/bounds.md."""
