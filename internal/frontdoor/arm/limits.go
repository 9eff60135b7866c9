package arm

import "strings"

// MaxFileSize is the most bytes of a template or a parameters file. Azure
// takes 4 MB, but an export is indented and may be in UTF-16.
const MaxFileSize = 16 << 20

const (
	maxFileValues  = 1_000_000
	maxDepth       = 200       // of JSON, of a computed value and of one expression
	maxExpression  = 128 << 10 // bytes; Azure takes 24,576 characters
	maxRecursion   = 2000      // values, variables and calls that wait for each other
	maxCopies      = 800       // as in Azure
	maxRange       = 10_000    // as in Azure
	maxResources   = 20_000
	maxDeployments = 16       // inside each other
	maxValueSize   = 16 << 20 // see Value.size
	maxResultSize  = 64 << 20 // of all resources together
	maxSteps       = 3_000_000

	// A step makes one value, or handles this many bytes or elements.
	bytesPerStep = 128
	itemsPerStep = 8
	// nodeSize is what a value adds to Value.size beside its text.
	nodeSize = 16
)

// tooMuch is the panic that ends an evaluation which is past a limit on the
// whole. Evaluate recovers it.
type tooMuch struct{ err *Error }

func (e *evaluator) spend(steps int) {
	if e.steps += steps; e.steps > maxSteps {
		e.abort("the template takes more than %d steps to evaluate; shorten its loops, or split it", maxSteps)
	}
}

// fold returns a name as it is kept in maps.
func (e *evaluator) fold(name string) string {
	e.spend(1 + len(name)/bytesPerStep)
	return strings.ToLower(name)
}

func (e *evaluator) abort(format string, args ...any) {
	panic(tooMuch{errorAt(e.at, format, args...)})
}

func (e *evaluator) tooLarge() *Value {
	return e.fail("the value is larger than %d MiB; build a smaller one", maxValueSize>>20)
}
