package sandbox

import (
	"time"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// DataOf returns a copy of a tenant's data.
func DataOf(t *fb.Tenant) *Data {
	return &Data{KV: pairsOf(t.KvLength(), t.Kv), Secrets: pairsOf(t.SecretsLength(), t.Secrets)}
}

func pairsOf(count int, at func(*fb.Entry, int) bool) []Pair {
	pairs := make([]Pair, count)
	var entry fb.Entry
	for i := range pairs {
		at(&entry, i)
		pairs[i] = Pair{string(entry.Name()), string(entry.Value())}
	}
	return pairs
}

// ProgramsOf returns a program for each version of each of a tenant's actions, in their order.
func ProgramsOf(t *fb.Tenant) [][]*Program {
	data := DataOf(t)
	common := Program{Owner: Owner{string(t.Name()), t.Life()}, Data: data, DataDigest: data.Digest()}
	programs := make([][]*Program, t.ActionsLength())
	var action fb.Action
	var version fb.ActionVersion
	for i := range programs {
		t.Actions(&action, i)
		for j := range action.VersionsLength() {
			action.Versions(&version, j)
			p := common
			p.Script = &Script{Name: string(action.Name()) + ".js", Source: string(version.Code())}
			p.ScriptDigest, p.Timeout = p.Script.Digest(), time.Duration(action.Timeout())
			programs[i] = append(programs[i], &p)
		}
	}
	return programs
}
