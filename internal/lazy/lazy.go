// Package lazy keeps work out of the program's start. A node is dozens of processes of one
// binary, and each would pay for every package's variables, whatever its role.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles pattern when it is first called.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
