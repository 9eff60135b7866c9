package translate

import (
	"maps"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/tenant"
)

// Script is the code of one version of an action, and the path that leads to it.
type Script struct{ Action, Path, Code string }

// Fits reports whether the script has a size that translation accepts.
func (s Script) Fits() bool {
	return strings.TrimSpace(s.Code) != "" && len(s.Code) <= sandbox.MaxSource
}

// Scripts returns those of a document, in the order of its image.
func Scripts(d *tenant.Document) (scripts []Script) {
	for _, name := range slices.Sorted(maps.Keys(d.Actions)) {
		path, action := tenant.KeyPath("actions", name), d.Actions[name]
		scripts = append(scripts, Script{name, path + ".code", withoutBOM(action.Code)})
		for i, version := range action.Versions {
			scripts = append(scripts, Script{name, tenant.IndexPath(path+".versions", i) + ".code", withoutBOM(version.Code)})
		}
	}
	return scripts
}

// withoutBOM is for code that a program has read from a file, and sent to the API.
func withoutBOM(code string) string { return strings.TrimPrefix(code, "\uFEFF") }

// UnusedActions returns, sorted, the actions of a whole tenant that no rule names.
func UnusedActions(d *tenant.Document) []string {
	unused := maps.Clone(d.Actions)
	for _, rules := range d.RuleSets {
		for _, rule := range rules {
			for _, action := range rule.Then {
				delete(unused, action.Action)
			}
		}
	}
	return slices.Sorted(maps.Keys(unused))
}
