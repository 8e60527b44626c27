package drivers

import (
	"slices"
	"strconv"
	"strings"
)

// CoreList writes cores as the kernel does, as in 0-2,7.
func CoreList(cores []uint16) string {
	cores = slices.Sorted(slices.Values(cores))
	var runs []string
	for first, last := 0, 0; first < len(cores); first = last + 1 {
		for last = first; last+1 < len(cores) && cores[last+1] == cores[last]+1; {
			last++
		}
		run := strconv.Itoa(int(cores[first]))
		if last > first {
			run += "-" + strconv.Itoa(int(cores[last]))
		}
		runs = append(runs, run)
	}
	return strings.Join(runs, ",")
}
