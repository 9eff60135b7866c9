package translate

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

func TestActionsGetTheirDefaultsAndTheirRules(t *testing.T) {
	d := &tenant.Document{
		Name: "a", Origins: oneOrigin,
		Actions: map[string]tenant.EdgeAction{
			"plain": {Code: "\uFEFFone"},
			"Guard": {Code: "two", OnError: "Fail", Hooks: []string{"Response"}, Timeout: 1e6, Versions: []tenant.ActionVersion{{Header: "X-B", Value: " 1", Code: "three"}}},
		},
		KV: map[string]tenant.Value{"b": {Value: "2"}, "a": {}}, Secrets: map[string]tenant.Secret{"k": {Value: "s"}},
		RuleSets: map[string][]tenant.Rule{"site": {{Then: []tenant.Action{{Action: "plain"}, {Action: "Guard"}}}}},
	}
	out := load(t, d, nil)
	got := []any{out.Actions, out.Kv, out.Secrets, out.RuleSets[0].Rules[0].Actions}
	want := []any{
		[]*fb.ActionT{
			{Name: "Guard", OnResponse: true, Required: true, Timeout: 1e6, Versions: []*fb.ActionVersionT{
				{Name: "default", Code: "two"}, {Name: "1", Header: "x-b", Value: "1", Code: "three"},
			}},
			{Name: "plain", OnRequest: true, Timeout: 25e6, Versions: []*fb.ActionVersionT{{Name: "default", Code: "one"}}},
		},
		[]*fb.EntryT{{Name: "a"}, {Name: "b", Value: "2"}}, []*fb.EntryT{{Name: "k", Value: "s"}}, []uint32{1, 0},
	}
	if !reflect.DeepEqual(got, want) || !slices.Contains(out.Needs, image.NeedsActions) {
		t.Errorf("it needs %v, and has\n%s", out.Needs, lines("", got))
	}
	if _, err := Image(d.Redacted(), Inputs{}); err == nil || Check(d.Redacted()) != nil {
		t.Errorf("redacted, Image gives %v, and Check %v", err, Check(d.Redacted()))
	}
}

func named[T any](count int, item T) map[string]T {
	items := make(map[string]T, count)
	for i := range count {
		items[fmt.Sprint(i)] = item
	}
	return items
}

func TestLimitsOfActions(t *testing.T) {
	small, largest := tenant.EdgeAction{Code: "x"}, tenant.EdgeAction{Code: strings.Repeat("x", sandbox.MaxSource)}
	runs := many(maxRuleRuns+1, func(i int) tenant.Action { return tenant.Action{Action: fmt.Sprint(i)} })
	for _, c := range []struct {
		d           tenant.Document
		path, words string
	}{
		{tenant.Document{Actions: named(maxEdgeActions+1, small)}, "actions", "may have 100"},
		{tenant.Document{Actions: named(33, largest)}, "actions", "over 8MiB"},
		{tenant.Document{Actions: named(1, tenant.EdgeAction{Code: largest.Code + "x"})}, "actions.0.code", "may have 256KiB"},
		{tenant.Document{Actions: named(1, tenant.EdgeAction{Code: "x", Timeout: tenant.Duration(sandbox.MaxTimeout + 1)})}, "actions.0.timeout", "1ms to 200ms"},
		{tenant.Document{Actions: named(1, tenant.EdgeAction{Code: "x", Versions: make([]tenant.ActionVersion, maxVersions+1)})}, "actions.0.versions", "may have 8"},
		{tenant.Document{Actions: named(len(runs), small), RuleSets: named(1, []tenant.Rule{{Then: runs}})}, "rule_sets.0[0].then[8].action", "may run 8"},
		{tenant.Document{KV: named(sandbox.MaxEntries+1, tenant.Value{})}, "kv", "may have 100000"},
		{tenant.Document{KV: named(1, tenant.Value{Value: strings.Repeat("x", sandbox.MaxData)})}, "kv", "may have 5MiB"},
		{tenant.Document{Secrets: named(maxSecrets+1, tenant.Secret{Value: "x"})}, "secrets", "may have 100"},
		{tenant.Document{Secrets: named(1, tenant.Secret{Value: largest.Code})}, "secrets.0", "over 64KiB"},
	} {
		c.d.Name, c.d.Origins = "a", oneOrigin
		refused(t, &c.d, c.path, c.words)
	}
}
