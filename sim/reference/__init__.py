"""What each stage should do, in float64."""
