// Package guest is the sandbox process.
package guest

// Main serves orders until its standard input ends, and returns the exit status.
func Main() int { return 1 }
