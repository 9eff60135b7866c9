// Package managed runs the platform's SecLang rules, the OWASP Core Rule Set among them.
//
// All tenants share one compiled Set. A tenant's Tuning changes nothing in it: overrides and
// exclusions are applied as each rule matches, so they cost a clean request nothing, hold
// for any version of the rules, and never become SecLang. Rules reach no file, program or
// network.
package managed

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental"
	"github.com/corazawaf/coraza/v3/types"
)

// Set is compiled rules, which all tenants share. It is safe for concurrent use.
type Set struct {
	engine coraza.WAF
	rules  map[int]*rule
	skipper
}

// Compile returns the built-in rules as changed by source, a file of platform data, which
// may be nil. A bad rule gives a *wire.LineError.
func Compile(source []byte) (*Set, error) {
	set, _, _, err := compile(source, func() {})
	return set, err
}

// Check compiles source, and returns how many rules it has and a line that says what it is.
// A directive that removes or updates rules counts as one.
func Check(source []byte) (rules int, summary string, err error) {
	set, p, own, err := compile(source, func() {})
	if err != nil {
		return 0, "", err
	}
	if p.replaces {
		return own, fmt.Sprintf("%s, %d rules, in place of the built-in rules", set.version(), own), nil
	}
	return own + p.edits, fmt.Sprintf("%s and %s, added to the built-in %s", counted(own, "rule"), counted(p.edits, "change"), set.version()), nil
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func (s *Set) version() string {
	if r := s.rules[verdictRule]; r != nil && r.version != "" {
		return r.version
	}
	return "Core Rule Set"
}

// compiling keeps versions apart: Coraza's cache knows a data set only by its name.
var compiling sync.Mutex

// compile calls step between small pieces of work. own counts the rules of source.
func compile(source []byte, step func()) (_ *Set, _ *program, own int, err error) {
	p, err := assemble(source, step)
	if err != nil {
		return nil, nil, 0, err
	}
	set, feed := new(Set), &feed{step: step}
	for _, s := range p.statements {
		feed.texts = append(feed.texts, s.text)
	}
	feed.texts = set.prepare(feed.texts, step)

	compiling.Lock()
	defer compiling.Unlock()
	defer emptyCache()
	defer func() {
		if cause := recover(); cause != nil {
			err = p.statements[feed.at].fail("the directive cannot be read (%v); check its quotes and commas", cause)
		}
	}()
	origins := map[int]statement{}
	var flaw error
	config := coraza.NewWAFConfig().WithRootFS(feed).WithDirectivesFromFile("*").WithErrorCallback(matched)
	set.engine, err = coraza.NewWAF(experimental.WAFConfigWithRuleObserver(config, func(r types.RuleMetadata) {
		s := p.statements[feed.at]
		if r.SecMark() != "" {
			return
		}
		if origins[r.ID()] = s; s.line > 0 {
			own++
		}
		if r.ID() <= 0 && flaw == nil {
			flaw = s.fail("the rule has no id; add one such as id:10001, or chain to the rule before it")
		}
	}))
	if flaw == nil && err != nil {
		flaw = p.explain(feed.at, err, origins)
	}
	if flaw == nil {
		flaw = set.describe(origins, step)
	}
	if flaw == nil {
		flaw = p.flow(set)
	}
	if flaw != nil {
		return nil, nil, 0, flaw
	}
	set.install(step)
	return set, p, own, nil
}

// feed is all the files that Coraza sees: the built-in data, and each statement as a file of
// its own, which tells where an error is and lets others run in between.
type feed struct {
	texts []string
	at    int
	step  func()
}

func (f *feed) Open(string) (fs.File, error) { return nil, fs.ErrNotExist }

func (f *feed) Glob(string) (names []string, _ error) {
	for i := range f.texts {
		names = append(names, "./"+strconv.Itoa(i))
	}
	return names, nil
}

func (f *feed) ReadFile(name string) ([]byte, error) {
	f.step()
	// Coraza cleans the paths that rules give it, so no rule can name a statement as its data.
	if number, ok := strings.CutPrefix(name, "./"); ok {
		f.at, _ = strconv.Atoi(number)
		return []byte(f.texts[f.at]), nil
	}
	return dataFile(name)
}
