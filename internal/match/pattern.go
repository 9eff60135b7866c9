package match

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/internal/tenant"
)

// pattern is a regexp that is compiled when a request first needs it. Most requests
// need only its table.
type pattern struct {
	source string
	owner  *Program

	measure sync.Once
	// table is nil where it would be too large.
	table *table
	// size is the steps that a byte may take, and whole is its wholeSize.
	size, whole int
	err         error

	compile sync.Once
	general *regexp.Regexp
}

// CheckRegexp returns the size of a regexp in instructions, which also says what the
// check has cost. Its error reads "what is wrong; the fix".
func CheckRegexp(source string) (size int, err error) {
	if size = parsingSize(source); size > maxRegexpSize {
		return 0, fmt.Errorf(`the regex %s has too many classes such as \pL, or ranges beyond ASCII under (?i); use fewer, or the transform "lowercase"`, tenant.Quote(source))
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		err = fmt.Errorf("the regex %s is not valid: %s in %s; %s", tenant.Quote(source), bad.Code, tenant.Quote(bad.Expr), regexpFix(bad))
	}
	if err != nil {
		return size, err
	}
	whole := wholeSize(source, tree)
	if whole > maxRegexpSize {
		return size, fmt.Errorf("the regex %s compiles to %d instructions, and may have %d; lower its repeat counts, or split it", tenant.Quote(source), whole, maxRegexpSize)
	}
	return whole, nil
}

func regexpFix(bad *syntax.Error) string {
	switch {
	case bad.Code == syntax.ErrInvalidPerlOp, strings.HasPrefix(bad.Expr, "(?<=") || strings.HasPrefix(bad.Expr, "(?<!"):
		return `RE2 has no lookaround, so use a second condition, perhaps with "not: true"`
	case bad.Code == syntax.ErrInvalidEscape && strings.Trim(bad.Expr, `\123456789k`) == "":
		return "RE2 has no backreferences, so write the text out"
	case bad.Code == syntax.ErrMissingRepeatArgument:
		return `write .* for any text, or use "wildcard"`
	case bad.Code == syntax.ErrInvalidRepeatSize:
		return "repeat at most 1000 times, or use a length operator"
	}
	return "use RE2's syntax, with a backslash before punctuation that stands for itself"
}

func (p *pattern) tabulate() {
	tree, err := syntax.Parse(p.source, syntax.Perl)
	var program *syntax.Prog
	if err == nil {
		program, err = syntax.Compile(tree.Simplify())
	}
	if p.err = err; err != nil {
		return
	}
	if p.table, p.size, p.whole = newTable(program), treeSize(tree)+1, wholeSize(p.source, tree); p.table != nil {
		p.owner.grow(p.table.memory())
	}
}

// compileGeneral follows a tabulate that has not failed.
func (p *pattern) compileGeneral() {
	var err error
	if p.general, err = compileLean(p.source); err != nil { // it is nested to the parser's limit
		p.general = regexp.MustCompile(p.source)
	}
	p.owner.grow(generalSize + instructionMemory*p.whole)
}

func (p *pattern) prepare() error {
	if p.measure.Do(p.tabulate); p.err == nil {
		p.compile.Do(p.compileGeneral)
	}
	return p.err
}

func (p *pattern) matches(text string, s *Subject) bool {
	first := false
	if p.measure.Do(func() { p.tabulate(); first = true }); first {
		s.yield() // a first request may meet many
	}
	if p.err != nil {
		s.err = p.err
		return false
	}
	if p.table != nil {
		verdict, read := p.table.run(text)
		if !s.spend(read) || verdict != undecided {
			return verdict == accepted
		}
	}
	steps := p.size * (len(text) + 1)
	if !s.spend(steps) {
		return false
	}
	if p.compile.Do(p.compileGeneral); steps <= pauseEvery {
		return p.general.MatchString(text)
	}
	return p.general.MatchReader(&pausingReader{Reader: strings.NewReader(text), subject: s, every: pauseEvery / p.size})
}

// pausingReader lets other goroutines run during a long match.
type pausingReader struct {
	*strings.Reader
	subject      *Subject
	every, count int
}

func (r *pausingReader) ReadRune() (rune, int, error) {
	if r.count++; r.count > r.every {
		r.count = 0
		r.subject.yield()
	}
	return r.Reader.ReadRune()
}
