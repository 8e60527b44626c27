package model

// OneIf counts a condition, for running totals and comparisons.
func OneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
