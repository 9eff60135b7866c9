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

	measure sync.Once
	// table is nil where it would be too large.
	table *table
	size  int
	err   error

	compile sync.Once
	general *regexp.Regexp
}

// CheckRegexp returns the size of a regexp once compiled, in instructions. Its error
// reads "what is wrong; the fix".
func CheckRegexp(source string) (size int, err error) {
	program, err := compileRegexp(source)
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return 0, fmt.Errorf("the regex %s is not valid: %s in %s; %s", tenant.Quote(source), bad.Code, tenant.Quote(bad.Expr), regexpFix(bad))
	}
	if err != nil {
		return 0, err
	}
	return sizeOf(program), nil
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

func compileRegexp(source string) (*syntax.Prog, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return syntax.Compile(tree.Simplify())
}

// sizeOf counts a large class of characters as several instructions.
func sizeOf(program *syntax.Prog) (size int) {
	for i := range program.Inst {
		size += 1 + len(program.Inst[i].Rune)/256
	}
	return size
}

func (p *pattern) tabulate() {
	var program *syntax.Prog
	if program, p.err = compileRegexp(p.source); p.err == nil {
		p.table, p.size = newTable(program), sizeOf(program)
	}
}

// compileGeneral cannot fail where tabulate has not.
func (p *pattern) compileGeneral() { p.general = regexp.MustCompile(p.source) }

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
