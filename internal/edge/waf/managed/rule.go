package managed

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/corazawaf/coraza/v3/experimental/plugins/macro"
	"github.com/corazawaf/coraza/v3/types"

	"github.com/bulkhead/bulkhead/internal/lazy"
)

// verdictRule blocks a request whose score has reached the threshold. It and its like carry verdictTag.
const (
	verdictRule = 949110
	verdictTag  = "anomaly-evaluation"
)

// rule is what a Verdict needs to know of a rule that logs, scores or denies.
type rule struct {
	id               int
	message, version string
	tags             []string
	// sums says that it only adds up or reports what others found.
	sums   bool
	awards []award
}

// award is points that a rule adds to a score, for each match of one link of its chain.
type award struct {
	link     int
	score    string
	paranoia int
	points   macro.Macro
}

var (
	awarding = lazy.Regexp(`(?i)^setvar:'?tx\.((?:in|out)bound_anomaly_score_pl([1-4]))=\+([^,'"]+)`)
	variable = lazy.Regexp(`[: ]*\([^()]*%\{[^()]*\)|[: ]*%\{[^}]*\}`)
)

// describe fills in s.rules, and makes every rule that scores or denies tell of its matches,
// even under nolog. Coraza's interfaces have neither a rule's message nor its final form,
// so this reads the exported fields of its types.
func (s *Set) describe(origins map[int]statement, step func()) error {
	tx := s.engine.NewTransaction()
	defer tx.Close()
	all := reflect.ValueOf(tx).Elem().FieldByName("WAF").Elem().FieldByName("Rules").Addr().MethodByName("GetRules").Call(nil)[0]
	s.rules = map[int]*rule{}
	for i := range all.Len() {
		step()
		fields := all.Index(i)
		meta := fields.Addr().Interface().(types.RuleMetadata)
		r := &rule{id: meta.ID(), version: meta.Version(), tags: meta.Tags()}
		r.sums = meta.Phase() == types.PhaseLogging || slices.Contains(r.tags, verdictTag)
		if message, ok := fields.FieldByName("Msg").Interface().(macro.Macro); ok {
			r.message = variable().ReplaceAllString(message.String(), "")
		}
		denies := false
		for link, text := range strings.Split(meta.Raw(), " \n") {
			for action := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == '"' }) {
				action = strings.TrimSpace(action)
				denies = denies || strings.EqualFold(action, "deny") || strings.EqualFold(action, "drop") || strings.HasPrefix(action, "redirect:")
				if found := awarding().FindStringSubmatch(action); found != nil {
					a := award{link: link, score: strings.ToLower(found[1])}
					a.paranoia, _ = strconv.Atoi(found[2])
					a.points, _ = macro.NewMacro(found[3])
					r.awards = append(r.awards, a)
				} else if strings.HasPrefix(strings.ToLower(action), "setvar:'tx.anomaly_score_pl") {
					return origins[r.id].fail("this is the score of Core Rule Set 3; add to tx.inbound_anomaly_score_pl1, and use version 4 of the set")
				}
			}
		}
		if logs := fields.FieldByName("Log"); r.id > 0 && (logs.Bool() || denies || r.awards != nil || r.sums && r.message != "") {
			logs.SetBool(true)
			s.rules[r.id] = r
		}
	}
	return nil
}
