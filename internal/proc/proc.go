// Package proc is what the processes that start others have in common: what a child
// inherits, what the kernel knows of it, and its priority. It needs no privilege.
package proc

import (
	"os"
	"strconv"
)

// ThreadIDs returns a process's threads, or none if it has ended or there is no /proc.
func ThreadIDs(pid int) []int { return numbersIn("/proc/" + strconv.Itoa(pid) + "/task") }

func numbersIn(folder string) (numbers []int) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
