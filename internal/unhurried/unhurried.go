// Package unhurried has the kernel switch between a process's threads less often.
//
// On busy cores, each thread that Go wakes to look for work preempts one that was doing some, and
// Go's monitor thread wakes up to 50,000 times a second. On idle cores a thread still runs at once.
package unhurried
