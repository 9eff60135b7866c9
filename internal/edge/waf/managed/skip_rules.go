package managed

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unsafe"

	"github.com/corazawaf/coraza/v3/experimental/plugins/macro"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/corazawaf/coraza/v3/types"
	"github.com/corazawaf/coraza/v3/types/variables"

	"github.com/bulkhead/bulkhead/internal/edge/waf/sieve"
)

// entry is a rule or a marker, in the order of its phase.
type entry struct {
	id     int
	marker string
	rule   unsafe.Pointer
	// tests are the first links of its chain, as far as they are understood and none before
	// has an effect. If one of them matches nothing, neither does the rule.
	tests []test
	// A rule is quiet if it has at most one value to match, and only its actions show that it did.
	quiet bool
	// counts says that a test counts values.
	counts  bool
	actions []plugintypes.Action
	meta    plugintypes.RuleMetadata
}

// test is the condition of one link.
type test struct {
	targets            []target
	transformations    []transformation
	operator           plugintypes.Operator
	negated, everyForm bool
	// automaton is the operator's, if it is a pattern.
	automaton *sieve.Pattern
	// cost is what the operator takes for a byte, unless it counts that itself.
	cost int
	// number is its place in a proof, or unnumbered if it depends on more than the value.
	number int
}

type target struct {
	selector
	variable variables.RuleVariable
	// source is its place in sources, or -1 if rules can change it.
	source     int
	counts     bool
	exceptions []selector
}

// selector picks by key. With neither field it picks all.
type selector struct {
	key     string
	pattern *regexp.Regexp
}

type transformation struct {
	apply plugintypes.Transformation
	// bit tells it from the others.
	bit uint64
}

// sources are variables that stay the same throughout a phase.
var sources = [...]variables.RuleVariable{
	variables.Args, variables.ArgsNames, variables.ArgsGet, variables.ArgsGetNames, variables.ArgsPost, variables.ArgsPostNames,
	variables.RequestCookies, variables.RequestCookiesNames, variables.RequestHeaders, variables.RequestHeadersNames,
	variables.RequestLine, variables.RequestMethod, variables.RequestProtocol, variables.RequestURI, variables.RequestURIRaw,
	variables.RequestFilename, variables.RequestBasename, variables.QueryString, variables.RequestBody, variables.XML,
	variables.Files, variables.FilesNames, variables.MultipartPartHeaders, variables.ResponseHeaders, variables.ResponseBody,
}

// changing are variables that are read afresh for each rule.
var changing = []variables.RuleVariable{
	variables.TX, variables.ReqbodyProcessor, variables.ReqbodyError, variables.MultipartStrictError, variables.RequestBodyLength,
	variables.RemoteAddr, variables.ServerName, variables.ResponseStatus,
}

// operatorCosts has Coraza's operators whose only effect is to capture, with their nanoseconds for a byte.
var operatorCosts = map[string]int{
	"beginsWith": 0, "contains": 1, "endsWith": 0, "streq": 0, "within": 1, "eq": 0, "ge": 0, "gt": 0, "le": 0, "lt": 0, "ipMatch": 0, "rx": 100,
	"validateByteRange": 1, "validateUrlEncoding": 1, "validateUtf8Encoding": 1, ours + "detectSQLi": 30, "detectXSS": 30,
}

// idleActions do nothing when a rule matches.
var idleActions = strings.Fields("t capture chain multimatch log nolog auditlog noauditlog logdata status pass block")

// readsMatch reports whether a text in lower case has a macro of the last match or the last rule.
func readsMatch(text string) bool {
	return strings.Contains(text, "%{matched") || strings.Contains(text, "%{rule")
}

// maxRemovals bounds the removals whose results are kept.
const maxRemovals = 4

// install reads the compiled rules, and takes over the running of their phases.
func (s *Set) install(step func()) {
	rules, whole := takeRules(s.engine, runner{})
	s.whole, s.states.Limit = whole, maxStates
	r, removals := reader{skipper: &s.skipper, bits: map[uintptr]uint64{}}, 0
	// From the last, so that the Core Rule Set is numbered however many rules a file puts before it.
	for at := rules.Len() - 1; at >= 0; at-- {
		step()
		rule := rules.Index(at)
		if removals < maxRemovals {
			removals += s.shortenRemoval(rule)
		}
		e, own := r.entry(rule), read[types.RulePhase](rule, "Phase_")
		for phase := types.PhaseRequestHeaders; phase <= types.PhaseLogging; phase++ {
			if own == phase || own == 0 {
				s.phases[phase] = append(s.phases[phase], e)
			}
		}
	}
	for _, entries := range s.phases {
		slices.Reverse(entries)
	}
}

// shortenRemoval returns how many of a rule's actions it has made removals: one if that is its only ctl.
func (s *Set) shortenRemoval(rule reflect.Value) (count int) {
	if raw := read[string](rule, "Raw_"); strings.Count(raw, "ctl:") != 1 || !strings.Contains(raw, "ctl:ruleRemoveTargetByTag=") {
		return 0
	}
	for _, action := range exposed(rule, "actions").Seq2() {
		if read[string](action, "Name") == "ctl" {
			short := newRemoval(read[plugintypes.Action](action, "Function"), rule.Addr().Interface().(plugintypes.RuleMetadata), s.engine, s.whole)
			exposed(action, "Function").Set(reflect.ValueOf(short))
			count++
		}
	}
	return count
}

// reader makes entries of Coraza's rules.
type reader struct {
	*skipper
	numbered int
	bits     map[uintptr]uint64
}

func (r *reader) entry(rule reflect.Value) entry {
	meta := rule.Addr().Interface().(types.RuleMetadata)
	e := entry{id: meta.ID(), marker: meta.SecMark(), rule: rule.Addr().UnsafePointer(), meta: meta.(plugintypes.RuleMetadata), actions: actionsOf(rule)}
	raw := strings.ToLower(meta.Raw())
	r.literal = r.literal || readsStale(rule, raw)
	for link := rule; link.IsValid(); link = link.FieldByName("Chain").Elem() {
		t, ok := r.test(link)
		if !ok {
			break
		}
		e.tests = append(e.tests, t)
		if read[bool](link, "Capture") || slices.ContainsFunc(actionsOf(link), isImmediate) {
			break
		}
	}
	single := exposed(rule, "operator").IsNil()
	if len(e.tests) == 1 {
		t := &e.tests[0]
		single = len(t.targets) == 1 && !t.everyForm && (t.targets[0].counts || t.targets[0].variable == variables.TX)
	}
	e.counts = slices.ContainsFunc(e.tests, func(t test) bool { return slices.ContainsFunc(t.targets, func(g target) bool { return g.counts }) })
	e.quiet = single && !readsMatch(raw) && meta.Severity() == types.RuleSeverityUnset &&
		!read[bool](rule, "Log") && !read[bool](rule, "Capture") && !read[bool](rule, "HasChain")
	return e
}

// isImmediate reports whether an action runs as its link matches, and not once the chain has.
func isImmediate(a plugintypes.Action) bool { return a.Type() == plugintypes.ActionTypeNondisruptive }

// actionsOf returns the actions of a link that do something, in the order in which they run.
func actionsOf(link reflect.Value) []plugintypes.Action {
	var first, last []plugintypes.Action
	for _, from := range exposed(link, "actions").Seq2() {
		switch a := read[plugintypes.Action](from, "Function"); {
		case slices.Contains(idleActions, read[string](from, "Name")):
		case isImmediate(a):
			first = append(first, a)
		case a.Type() == plugintypes.ActionTypeFlow || a.Type() == plugintypes.ActionTypeDisruptive:
			last = append(last, a)
		}
	}
	return append(first, last...)
}

// readsStale reports whether a rule may see what the rules before it left in MATCHED_VAR or RULE.
func readsStale(rule reflect.Value, raw string) bool {
	raw = strings.ReplaceAll(raw, "%{rule.id}", "")
	if message := read[macro.Macro](rule, "Msg"); message != nil && !strings.Contains(strings.ToLower(message.String()), "%{rule") {
		raw = strings.ReplaceAll(raw, "%{rule.msg}", "")
	}
	stale := strings.Contains(raw, "%{rule")
	if operator := exposed(rule, "operator").Elem(); operator.IsValid() {
		stale = stale || readsMatch(strings.ToLower(read[string](operator, "Data")))
	}
	for link, first := rule, true; link.IsValid(); link, first = link.FieldByName("Chain").Elem(), false {
		for _, from := range exposed(link, "variables").Seq2() {
			v := read[variables.RuleVariable](from, "Variable")
			stale = stale || v == variables.Rule || first && (v == variables.MatchedVar || v == variables.MatchedVarName)
		}
	}
	return stale
}

// test reports false for a link that it does not wholly understand.
func (r *reader) test(link reflect.Value) (t test, ok bool) {
	operator := exposed(link, "operator").Elem()
	if !operator.IsValid() {
		return t, false
	}
	t = test{operator: read[plugintypes.Operator](operator, "Operator"), negated: read[bool](operator, "Negation"), everyForm: read[bool](link, "MultiMatch"), number: unnumbered}
	argument := strings.ToLower(read[string](operator, "Data"))
	switch own := t.operator.(type) {
	case *pattern:
		t.automaton, argument, ok = own.automaton, "", true
	case phrases:
		argument, ok = "", true
	default:
		t.cost, ok = operatorCosts[strings.TrimLeft(read[string](operator, "Function"), "!@")]
	}
	// A negated operator captures when the link does not match.
	if !ok || readsMatch(argument) || t.negated && read[bool](link, "Capture") {
		return t, false
	}
	for _, from := range exposed(link, "variables").Seq2() {
		g, ok := targetOf(from)
		if !ok {
			return t, false
		}
		if t.targets = append(t.targets, g); g.source >= 0 && !g.counts && t.number == unnumbered && r.numbered < unnumbered && !strings.Contains(argument, "%{") {
			t.number = r.numbered
			r.numbered++
		}
	}
	for _, from := range exposed(link, "transformations").Seq2() {
		// None of Coraza's is a closure, so its code tells it.
		code := exposed(from, "Function").Pointer()
		if r.bits[code] == 0 {
			r.bits[code] = 1 << len(r.bits)
		}
		t.transformations = append(t.transformations, transformation{read[plugintypes.Transformation](from, "Function"), r.bits[code]})
	}
	return t, len(r.bits) <= 64
}

func targetOf(from reflect.Value) (g target, ok bool) {
	selectorOf := func(v reflect.Value) selector {
		return selector{strings.ToLower(read[string](v, "KeyStr")), read[*regexp.Regexp](v, "KeyRx")}
	}
	g = target{selector: selectorOf(from), variable: read[variables.RuleVariable](from, "Variable"), counts: read[bool](from, "Count")}
	for _, exception := range exposed(from, "Exceptions").Seq2() {
		g.exceptions = append(g.exceptions, selectorOf(exception))
	}
	if g.source = slices.Index(sources[:], g.variable); g.source >= 0 && !g.counts {
		return g, true
	}
	// A count must be exact, and so must a quiet rule's value. Elsewhere a value too many does no harm.
	keyed := g.variable == variables.TX || g.variable == variables.RequestHeaders || g.variable == variables.RequestCookies
	if g.pattern != nil || g.exceptions != nil || keyed != (g.key != "") {
		return g, false
	}
	return g, keyed || !g.counts && slices.Contains(changing, g.variable)
}
