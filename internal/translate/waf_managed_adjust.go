package translate

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/match"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// One policy may have maxAdjustments overrides and as many exclusions. Together they may
// list maxAdjusted rules, and as many names.
const (
	maxAdjustments = 1000
	maxAdjusted    = 2000
)

// ruleGroups has the ids that the Core Rule Set reserves for each of its topics.
var ruleGroups = map[string][2]int32{
	"parsing": {200000, 200999}, "methods": {911000, 911999}, "scanners": {913000, 913999}, "protocol": {920000, 920999},
	"protocol_attack": {921000, 921999}, "multipart": {922000, 922999}, "lfi": {930000, 930999}, "rfi": {931000, 931999},
	"rce": {932000, 932999}, "php": {933000, 933999}, "generic": {934000, 934999}, "xss": {941000, 941999},
	"sqli": {942000, 942999}, "session_fixation": {943000, 943999}, "java": {944000, 944999}, "leaks": {950000, 958999},
}

const (
	otherGroupNames = "parsing:general methods:method_enforcement protocol:protocol_enforcement generic:nodejs,ssrf sqli:sql,sql_injection " +
		"session_fixation:fix,fixation leaks:data_leakages,disclosure"
	otherExcludedNames = "arg:args,param,parameter query_param:query,args_get,query_string_arg_names post_arg:form,args_post,request_body_post_arg_names " +
		"json:json_path,json_arg,request_body_json_arg_names header:headers,request_header,request_headers,request_header_names " +
		"cookie:cookies,request_cookies,request_cookie_names arg_name:args_names upload:file,files,file_name url:uri,request_uri body:request_body"
)

func (t *translation) adjustments(path string, m *tenant.Managed, out *fb.ManagedT) {
	rules, names := 0, 0
	for _, o := range m.Overrides {
		rules += len(o.Rules)
	}
	for _, e := range m.Exclusions {
		rules, names = rules+len(e.Rules), names+len(e.Name)+len(e.BeginsWith)+len(e.EndsWith)+len(e.Contains)
	}
	if max(len(m.Overrides), len(m.Exclusions)) > maxAdjustments || max(rules, names) > maxAdjusted {
		t.fail(path, "there may be %d overrides and as many exclusions, which list %d rules and as many names in all; use ranges, groups and begins_with", maxAdjustments, maxAdjusted)
		return
	}
	for i, o := range m.Overrides {
		at := tenant.IndexPath(path+".overrides", i)
		if o.Rules == nil {
			t.fail(at, `the override has no "rules"; add an id such as 942100, or a group such as sqli`)
		}
		if strings.EqualFold(o.Do, "false") { // what YAML 1.1 tools make of off
			o.Do = "off"
		}
		a := t.adjustment(at, o.Rules, o.When)
		a.Action = byte(t.word(at+".do", "do", o.Do, image.OverrideNames, "off:disable,disabled,allow,skip,none log:detect block:deny score:on,enabled,anomaly_scoring"))
		out.Overrides = append(out.Overrides, a)
	}
	for i := range m.Exclusions {
		out.Exclusions = append(out.Exclusions, t.exclusion(tenant.IndexPath(path+".exclusions", i), &m.Exclusions[i]))
	}
}

func (t *translation) adjustment(path string, rules []string, when []tenant.Condition) *fb.AdjustmentT {
	a := &fb.AdjustmentT{When: t.conditions(path+".when", when)}
	if slices.ContainsFunc(a.When, func(c *fb.ConditionT) bool {
		return match.Part(c.Field) == match.Body || match.Part(c.Field) == match.PostArg
	}) {
		t.fail(path+".when", "an override or an exclusion cannot depend on the body; test the path, the method or a header")
	}
	if rules != nil && len(rules) == 0 {
		t.fail(path+".rules", "the list of rules is empty; add an id such as 942100, or a group such as sqli")
	}
	for i, rule := range rules {
		t.selectRules(tenant.IndexPath(path+".rules", i), rule, a)
	}
	t.grow(4 * len(a.Ranges))
	t.growBy(a.Tags)
	return a
}

func (t *translation) selectRules(path, rule string, a *fb.AdjustmentT) {
	if tag, ok := strings.CutPrefix(strings.ToLower(rule), "tag:"); ok && tag != "" && len(tag) <= maxManagedText {
		a.Tags = append(a.Tags, strings.TrimSpace(tag))
		return
	}
	if ids, ok := ruleGroups[strings.ReplaceAll(strings.ToLower(rule), "-", "_")]; ok {
		a.Ranges = append(a.Ranges, ids[:]...)
		return
	}
	from, to, isRange := strings.Cut(strings.ReplaceAll(rule, " ", ""), "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseInt(from, 10, 32)
	last, err2 := strconv.ParseInt(to, 10, 32)
	switch {
	case err1 != nil && !strings.ContainsAny(rule, "0123456789"):
		t.fail(path, "%s is not a group of rules; %s", tenant.Quote(rule), suggestName(rule, slices.Sorted(maps.Keys(ruleGroups)), otherGroupNames))
	case err1 != nil || err2 != nil || first < 1 || last < first:
		t.fail(path, "%s is not a rule; write an id such as 942100, a range such as 942100-942199, a group or tag:NAME, and put several in a list", tenant.Quote(rule))
	case first >= 949000 && last <= 949999 || first >= 959000 && last <= 959999:
		t.fail(path, "%s only adds up the score; name the rules that found something, or raise threshold", tenant.Quote(rule))
	}
	a.Ranges = append(a.Ranges, int32(first), int32(last))
}

func (t *translation) exclusion(path string, e *tenant.Exclusion) *fb.AdjustmentT {
	a := t.adjustment(path, e.Rules, e.When)
	field := image.ExclusionField(t.word(path+".field", "field", e.Field, image.ExclusionFieldNames, otherExcludedNames))
	a.Field = byte(field)
	keys := []string{image.NameEquals: "name", image.NameBeginsWith: "begins_with", image.NameEndsWith: "ends_with", image.NameContains: "contains"}
	for comparison, names := range [][]string{e.Name, e.BeginsWith, e.EndsWith, e.Contains} {
		switch at := path + "." + keys[comparison]; {
		case names == nil:
		case !field.Named():
			t.fail(at, "%s has no names; remove %s, and use when to narrow the exclusion", field, keys[comparison])
		case a.Names != nil:
			t.fail(at, "the exclusion has both %s and %s; make it two exclusions", keys[a.Comparison], keys[comparison])
		case len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return name == "" || len(name) > maxManagedText }):
			t.fail(at, "%s needs text of 1 to %d bytes; leave it out to exclude every %s", keys[comparison], maxManagedText, field)
		case slices.Contains(names, "*"):
			t.fail(at, "* is no wildcard here; leave %s out to exclude every %s", keys[comparison], field)
		default:
			a.Comparison, a.Names = byte(comparison), slices.Clone(names)
		}
	}
	if field.Caseless() {
		for i, name := range a.Names {
			a.Names[i] = strings.ToLower(name)
		}
	}
	t.growBy(a.Names)
	return a
}

func (t *translation) growBy(texts []string) {
	const overhead = 12 // an offset, a length and padding
	for _, text := range texts {
		t.size += overhead + len(text)
	}
}
