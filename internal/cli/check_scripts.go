package cli

import (
	"fmt"
	"maps"
	"slices"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
	"github.com/bulkhead/bulkhead/internal/sandbox/vet"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/translate"
)

// sandboxProgram is the binary that commands run as a sandbox. Empty is this one.
var sandboxProgram string

// scriptCheck vets scripts, each once with the same data. Those that get no data share a
// sandbox, which is 40 times as fast, and holds nothing but code from the user's own files.
type scriptCheck struct {
	*findings
	sandboxes interface {
		sandbox.Runner
		Dismiss(sandbox.Owner)
	}
	verdicts map[[2]sandbox.Digest]*sandbox.Failure
	reported map[finding]bool
	// down is set once no sandbox would start.
	down bool
}

// checkScripts reports the scripts that the taster would stop, and returns the documents that have one.
func (s *source) checkScripts(con *console) (faulty map[*tenant.Parsed]bool) {
	sandboxes := pool.New(pool.Options{Program: sandboxProgram})
	defer sandboxes.Close()
	c := &scriptCheck{
		findings: &s.findings, sandboxes: sandboxes,
		verdicts: map[[2]sandbox.Digest]*sandbox.Failure{}, reported: map[finding]bool{},
	}
	shown := con.progress()
	defer shown.clear()
	faulty, templates := map[*tenant.Parsed]bool{}, map[string]*tenant.Parsed{}
	for _, template := range s.templates {
		faulty[template], templates[template.Document.Template] = !c.document(template, &template.Document, false), template
	}
	for i, parsed := range s.tenants {
		written, d, template := parsed, &parsed.Document, templates[parsed.Document.From]
		if template != nil {
			if d = d.Inherit(&template.Document); parsed.Document.Actions == nil {
				written = template
			}
		}
		if len(d.Actions) > 0 {
			shown.show("Checking scripts", i, len(s.tenants))
			faulty[parsed] = faulty[written] || !c.document(written, d, d.From == "")
		}
	}
	return faulty
}

// document reports whether the scripts of d, which stand in written, are sound. Unless d is
// whole, its data may yet come from another document.
func (c *scriptCheck) document(written *tenant.Parsed, d *tenant.Document, whole bool) (sound bool) {
	sound = true
	all, owner := lazyData{d: d}, sandbox.Owner{Tenant: d.Name + "/" + d.Template}
	defer c.sandboxes.Dismiss(owner)
	for _, script := range translate.Scripts(d) {
		data := all.readBy(script.Code)
		if c.down || data == nil || !script.Fits() {
			continue // what is over a limit is reported by translation
		}
		failure := c.vet(owner, script, data)
		switch {
		case failure == nil:
		case vet.Inconclusive(failure):
			c.down = true
			c.warn(written, script.Path, "this script and those after it were not checked: "+failure.Message)
		case failure.Cause != sandbox.Syntax && failure.Cause != sandbox.NoHandler && data.read && (!whole || data.redacted):
			// It may do well with its real data.
		default:
			sound = false
			message := vet.Explain(failure)
			if d.Name != written.Document.Name && data.read {
				message = fmt.Sprintf("with the data of tenant %q, %s", d.Name, message)
			}
			c.report(findingOf(written.LocateIn(tenant.Problem{Path: script.Path, Message: message}, script.Code, failure.Line, failure.Column)))
		}
	}
	return sound
}

func (c *scriptCheck) vet(owner sandbox.Owner, script translate.Script, data *scriptData) *sandbox.Failure {
	source := &sandbox.Script{Name: script.Action + ".js", Source: script.Code}
	key := [2]sandbox.Digest{source.Digest(), data.digest}
	failure, known := c.verdicts[key]
	if !known {
		if len(data.KV)+len(data.Secrets) == 0 {
			owner = sandbox.Owner{}
		}
		failure = vet.Script(c.sandboxes, sandbox.Program{Owner: owner, Script: source, ScriptDigest: key[0], Data: &data.Data, DataDigest: key[1]})
		c.verdicts[key] = failure
	}
	return failure
}

// report adds an error once, though many documents name its script's file.
func (c *scriptCheck) report(problem finding) {
	if !c.reported[problem] {
		c.reported[problem], c.Errors = true, append(c.Errors, problem)
	}
}

// scriptData is as much of a document's data as some script can read.
type scriptData struct {
	sandbox.Data
	digest sandbox.Digest
	// read says that the script can read any, and redacted that some of that is only a marker.
	read, redacted bool
}

// lazyData makes each scriptData of a document once.
type lazyData struct {
	d    *tenant.Document
	made map[[2]bool]*scriptData
}

// readBy returns nil for data that is over a limit.
func (l *lazyData) readBy(code string) *scriptData {
	kv, secrets := vet.Reads(code)
	if data, made := l.made[[2]bool{kv, secrets}]; made {
		return data
	}
	data := &scriptData{read: kv || secrets}
	if kv {
		data.KV = pairsOf(l.d.KV)
	}
	if secrets {
		data.Secrets = pairsOf(l.d.Secrets)
	}
	data.redacted = slices.ContainsFunc(data.Secrets, func(p sandbox.Pair) bool { return tenant.IsRedacted(p.Value) })
	size := 0
	for _, pair := range slices.Concat(data.KV, data.Secrets) {
		size += len(pair.Name) + len(pair.Value)
	}
	if data.digest = data.Digest(); size > sandbox.MaxData || max(len(data.KV), len(data.Secrets)) > sandbox.MaxEntries {
		data = nil
	}
	if l.made == nil {
		l.made = map[[2]bool]*scriptData{}
	}
	l.made[[2]bool{kv, secrets}] = data
	return data
}

func pairsOf[V tenant.Value | tenant.Secret](values map[string]V) (pairs []sandbox.Pair) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, sandbox.Pair{Name: name, Value: tenant.Value(values[name]).Value})
	}
	return pairs
}
