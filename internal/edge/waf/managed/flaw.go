package managed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var (
	wrapping  = lazy.Regexp(`^(?:(?:invalid WAF config from file|failed to parse string|failed to compile the directive "\w+"): )+`)
	duplicate = lazy.Regexp(`^duplicated rule id (\d+)`)
)

// explain returns Coraza's error as one of the line that caused it.
func (p *program) explain(at int, err error, origins map[int]statement) error {
	s, message := p.statements[at], wrapping().ReplaceAllString(err.Error(), "")
	if found := duplicate().FindStringSubmatch(message); found != nil {
		id, _ := strconv.Atoi(found[1])
		if first := origins[id]; first.line > 0 && s.line > 0 {
			return s.fail("id %d is taken by line %d; give each rule its own", id, first.line)
		} else if first.line > 0 {
			s = first
		}
		return s.fail("id %d is taken by a built-in rule; use one below 100000, and SecRuleRemoveById to drop the other", id)
	}
	if strings.Contains(message, "error parsing regexp: invalid") {
		return s.fail("%.200s; patterns are RE2, which has no lookaround or backreferences", message)
	}
	return s.fail("%.200s", message)
}

var (
	chains  = lazy.Regexp(`(?i)[",]\s*chain\s*(?:,[^"]*)?"$`)
	skipsTo = lazy.Regexp(`(?i)[",]\s*skipAfter:'?([^,'"]+)`)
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
			if !isRule && chains().MatchString(s.text) {
				return s.fail("the rule says chain, and no SecRule follows it; add one, or remove chain")
			}
			if found := skipsTo().FindStringSubmatch(s.text); found != nil && !markers[found[1]] {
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
