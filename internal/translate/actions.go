package translate

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Limits of a tenant's edge actions. docs/tenant-file.md lists them.
const (
	maxEdgeActions             = 100
	maxVersions                = 8 // besides the default
	maxRuleRuns                = 8
	maxCode        tenant.Size = 8 << 20 // in all of them
)

// defaultVersion is the name of an action's own script.
const defaultVersion = "default"

const nameRule = "use 1 to 63 letters, digits, dots, underscores and hyphens, starting with a letter or digit"

func (t *translation) edgeActions(d *tenant.Document) {
	t.actionNames = slices.Sorted(maps.Keys(d.Actions))
	if len(d.Actions) > maxEdgeActions {
		t.fail("actions", "there are %d actions, and a tenant may have %d; join some, or split it into several tenants", len(d.Actions), maxEdgeActions)
		return
	}
	code := 0
	for _, name := range t.actionNames {
		out := t.edgeAction(tenant.KeyPath("actions", name), name, d.Actions[name])
		for _, version := range out.Versions {
			code += len(version.Code)
			t.grow(len(version.Name) + len(version.Header) + len(version.Value) + len(version.Code))
		}
		t.out.Actions = append(t.out.Actions, out)
		t.grow(len(name))
		t.need(image.NeedsActions)
	}
	if code > int(maxCode) {
		t.fail("actions", `the scripts come to over %s; remove versions that are not in use, and move data to "kv"`, maxCode)
	}
}

func (t *translation) edgeAction(path, name string, action tenant.EdgeAction) *fb.ActionT {
	if !validName(strings.ToLower(name)) {
		t.fail(path, "%s is not a valid name for an action; %s", tenant.Quote(name), nameRule)
	}
	t.report(tenant.OutOfRange(path, &action))
	out := &fb.ActionT{Name: name, Timeout: int64(cmp.Or(time.Duration(action.Timeout), sandbox.DefaultTimeout))}
	switch strings.ToLower(action.OnError) {
	case "", "continue":
	case "fail":
		out.Required = true
	default:
		t.fail(path+".on_error", "on_error cannot be %s; %s", tenant.Quote(action.OnError), suggest(action.OnError, []string{"continue", "fail"}))
	}
	t.hooks(path+".hooks", action.Hooks, out)
	out.Versions = []*fb.ActionVersionT{{Name: defaultVersion, Code: t.script(path, action.Code, action.File)}}
	if len(action.Versions) > maxVersions {
		t.fail(path+".versions", "there are %d versions, and an action may have %d; remove those that are not in use", len(action.Versions), maxVersions)
		return out
	}
	for i, version := range action.Versions {
		out.Versions = append(out.Versions, t.actionVersion(tenant.IndexPath(path+".versions", i), version, out.Versions))
	}
	return out
}

func (t *translation) hooks(path string, given []string, out *fb.ActionT) {
	out.OnRequest = given == nil
	if given != nil && len(given) == 0 {
		t.fail(path, "the list is empty, so the action would never run; name request, response or both")
	}
	for i, hook := range given {
		switch strings.ToLower(hook) {
		case "request":
			out.OnRequest = true
		case "response":
			out.OnResponse = true
		default:
			t.fail(tenant.IndexPath(path, i), "there is no hook %s; %s", tenant.Quote(hook), suggest(hook, []string{"request", "response"}))
		}
	}
}

// actionVersion translates the version that follows earlier, of which the first is the default.
func (t *translation) actionVersion(path string, version tenant.ActionVersion, earlier []*fb.ActionVersionT) *fb.ActionVersionT {
	out := &fb.ActionVersionT{
		Name: cmp.Or(version.Name, strconv.Itoa(len(earlier))), Code: t.script(path, version.Code, version.File),
		Header: strings.ToLower(version.Header), Value: strings.Trim(version.Value, " \t"),
	}
	switch {
	case !validName(strings.ToLower(out.Name)):
		t.fail(path+".name", "%s is not a valid name for a version; %s", tenant.Quote(out.Name), nameRule)
	case out.Name == defaultVersion:
		t.fail(path+".name", `"default" is the name of the action's own script; choose another, such as canary`)
	case slices.ContainsFunc(earlier, func(other *fb.ActionVersionT) bool { return other.Name == out.Name }):
		t.fail(path+".name", "two versions are named %s; give each its own name", tenant.Quote(out.Name))
	}
	hiding := slices.IndexFunc(earlier, func(other *fb.ActionVersionT) bool {
		return other.Header == out.Header && (other.Value == "" || other.Value == out.Value)
	})
	switch {
	case out.Header == "":
		t.fail(path, `no request would get this version; add "header", and perhaps "value", as in {header: X-Canary, value: "1"}`)
	case !httpguts.ValidHeaderFieldName(out.Header) || len(out.Header) > maxHeaderName:
		t.fail(path+".header", `%s is not a header name; use up to %d letters, digits and hyphens, and put its value in "value"`, tenant.Quote(version.Header), maxHeaderName)
	case !httpguts.ValidHeaderFieldValue(out.Value) || len(out.Value) > int(maxHeaderValue):
		t.fail(path+".value", "no header can have this value; use one line of up to %s", maxHeaderValue)
	case hiding >= 0:
		t.fail(path+".header", "version %s comes first, and takes every request that this one would; change the header or the value, or the order", tenant.Quote(earlier[hiding].Name))
	}
	return out
}

// script returns the code of the action or version at path. Only a sandbox may parse it.
func (t *translation) script(path, code, file string) string {
	code = withoutBOM(code)
	switch {
	case file != "":
		t.fail(path+".file", `only the command line reads "file"; put the file's text in "code"`)
	case strings.TrimSpace(code) == "":
		t.fail(path, `there is no script; add "file" and the name of a file, or "code"`)
	case len(code) > sandbox.MaxSource:
		t.fail(path+".code", `the script has %d bytes, and may have %s; minify it, or move its data to "kv"`, len(code), tenant.Size(sandbox.MaxSource))
	case !utf8.ValidString(code) || strings.Contains(code, "\x00"):
		t.fail(path+".code", `the script is not text; save it as UTF-8, and write a zero byte as \0`)
	}
	return code
}

// runAction has a rule run the action with this name.
func (t *translation) runAction(path, name string, out *fb.RuleT, d *tenant.Document) {
	switch index, defined := slices.BinarySearch(t.actionNames, name); {
	case defined && slices.Contains(out.Actions, uint32(index)):
		t.fail(path, "the rule runs the action %s twice; remove one", tenant.Quote(name))
	case defined && len(out.Actions) == maxRuleRuns:
		t.fail(path, "a rule may run %d actions; join some of their scripts", maxRuleRuns)
	case defined:
		out.Actions = append(out.Actions, uint32(index))
		t.size += 4
	case t.partial && d.Actions == nil || t.exhausted(): // the other half may bring it
	case len(d.Actions) == 0:
		t.fail(path, `there is no action %s; define it under the top-level "actions", and give its name here`, tenant.Quote(name))
	default:
		t.fail(path, "there is no action %s; %s", tenant.Quote(name), suggest(name, t.actionNames))
	}
}
