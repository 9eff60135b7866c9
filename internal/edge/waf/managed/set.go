// Package managed runs the platform's SecLang rules, the OWASP Core Rule Set among them.
//
// All tenants share one compiled Set. A tenant's Tuning changes nothing in it: overrides and
// exclusions are applied as each rule matches, so they cost a clean request nothing, hold
// for any version of the rules, and never become SecLang. Rules reach no file, program or
// network.
package managed

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"sync"
	_ "unsafe" // for go:linkname

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental"
	"github.com/corazawaf/coraza/v3/types"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// Coraza makes temporary files, and will not compile where it cannot. Its only other switch
// for that is a build tag, which go install would not pass.
//
//go:linkname usesFiles github.com/corazawaf/coraza/v3/internal/environment.HasAccessToFS
var usesFiles bool

func init() { usesFiles = false }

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
	if err == nil {
		// That empties Coraza's cache, which would keep every version's patterns for ever. The rules keep their own.
		_ = set.engine.(experimental.WAFCloser).Close()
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
	return set, p, own, nil
}

var (
	wrapping  = regexp.MustCompile(`^(?:(?:invalid WAF config from file|failed to parse string|failed to compile the directive "\w+"): )+`)
	duplicate = regexp.MustCompile(`^duplicated rule id (\d+)`)
)

// explain returns Coraza's error as one of the line that caused it.
func (p *program) explain(at int, err error, origins map[int]statement) error {
	s, message := p.statements[at], wrapping.ReplaceAllString(err.Error(), "")
	if found := duplicate.FindStringSubmatch(message); found != nil {
		id, _ := strconv.Atoi(found[1])
		if first := origins[id]; first.line > 0 && s.line > 0 {
			return s.fail("id %d is taken by line %d; give each rule its own", id, first.line)
		} else if first.line > 0 {
			s = first
		}
		return s.fail("id %d is taken by a built-in rule; use one below 100000, and SecRuleRemoveById to drop the other", id)
	}
	if strings.Contains(message, "error parsing regexp") {
		return s.fail("%.200s; patterns are RE2, which has no lookaround or backreferences", message)
	}
	return s.fail("%.200s", message)
}

var (
	chains  = regexp.MustCompile(`(?i)[",]\s*chain\s*(?:,[^"]*)?"$`)
	skipsTo = regexp.MustCompile(`(?i)[",]\s*skipAfter:'?([^,'"]+)`)
)

// flow refuses what Coraza takes in silence, and would leave other rules without effect.
func (p *program) flow(set *Set) error {
	markers := map[string]bool{}
	isRule := false // whether the statement after this one is a SecRule of the file
	for at := len(p.statements) - 1; at >= 0; at-- {
		s := p.statements[at]
		if s.directive() == "secmarker" {
			markers[s.arguments()] = true
		}
		if s.line > 0 {
			if !isRule && chains.MatchString(s.text) {
				return s.fail("the rule says chain, and no SecRule follows it; add one, or remove chain")
			}
			if found := skipsTo.FindStringSubmatch(s.text); found != nil && !markers[found[1]] {
				return s.fail("no SecMarker %.64q follows, so this would skip every other rule; add the marker", found[1])
			}
		}
		isRule = s.line > 0 && s.directive() == "secrule"
	}
	if set.rules[verdictRule] == nil {
		message := fmt.Sprintf("the file removes rule %d, without which no score blocks; narrow what it removes", verdictRule)
		for _, s := range p.statements {
			if s.line > 0 && strings.HasPrefix(s.directive(), "secruleremove") && removesVerdict(s) {
				return &wire.LineError{Line: s.line, Message: message}
			}
		}
		return errors.New(message)
	}
	return nil
}

func removesVerdict(s statement) bool {
	for word := range strings.FieldsSeq(s.arguments()) {
		from, to, _ := strings.Cut(word, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		if first <= verdictRule && verdictRule <= max(first, last) || word == "OWASP_CRS" || word == verdictTag {
			return true
		}
	}
	return false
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
