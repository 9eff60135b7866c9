package wire

import "fmt"

// LineError is what is wrong with one line of a list or a rule file, and the fix.
type LineError struct {
	// Line counts from 1.
	Line    int
	Message string
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }
