package wire

import (
	"errors"
	"fmt"
)

// LineError is what is wrong with one line of a list or a rule file, and the fix.
type LineError struct {
	// Line counts from 1.
	Line    int
	Message string
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// LinePath is the format of the path by which the API's problem names a line.
const LinePath = "line %d"

// atLine returns a *LineError in place of a problem that names a line.
func atLine(err error) error {
	if problem, ok := errors.AsType[*Problem](err); ok && len(problem.Problems) == 1 {
		bad := &LineError{Message: problem.Problems[0].Message}
		if _, err := fmt.Sscanf(problem.Problems[0].Path, LinePath, &bad.Line); err == nil {
			return bad
		}
	}
	return err
}
