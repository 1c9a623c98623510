"""The learners that `auto` blends, their default configurations, and per-round task planning."""
