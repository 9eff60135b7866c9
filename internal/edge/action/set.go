package action

import (
	"unsafe"

	"github.com/bulkhead/bulkhead/internal/image/fb"
	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/contract"
)

// Set is all of a tenant's actions, loaded, in their image's order.
type Set struct {
	Actions []Action
	// Size is the bytes that it holds beyond its image.
	Size int
}

// Action is one of them.
type Action struct {
	Name                  string
	OnRequest, OnResponse bool
	// Required says that a failed run fails its request.
	Required bool
	versions []Version
}

// Version is one script of an action.
type Version struct {
	Name          string
	header, value string
	program       *sandbox.Program
	breaker       breaker
	// wanted is breaker.isClosed, made once.
	wanted func() bool
}

// Load copies a tenant's actions and their data out of its image. It runs no script.
func Load(tenant *fb.Tenant) *Set {
	programs := sandbox.ProgramsOf(tenant)
	s := &Set{Actions: make([]Action, len(programs))}
	var source fb.Action
	var version fb.ActionVersion
	for i := range s.Actions {
		tenant.Actions(&source, i)
		a := &s.Actions[i]
		*a = Action{string(source.Name()), source.OnRequest(), source.OnResponse(), source.Required(), make([]Version, len(programs[i]))}
		for j, program := range programs[i] {
			source.Versions(&version, j)
			v := &a.versions[j]
			v.Name, v.header, v.value, v.program = string(version.Name()), string(version.Header()), string(version.Value()), program
			v.wanted = v.breaker.isClosed
			s.Size += int(unsafe.Sizeof(*v)+unsafe.Sizeof(*program)) + len(program.Script.Source)
		}
	}
	if len(programs) > 0 {
		data := programs[0][0].Data
		s.Size += weighPairs(data.KV) + weighPairs(data.Secrets)
	}
	return s
}

// version returns the one for a request with these headers.
func (a *Action) version(headers []sandbox.Pair) *Version {
	for i := 1; i < len(a.versions); i++ {
		v := &a.versions[i]
		if value, found := contract.Lookup(headers, v.header); found && (v.value == "" || v.value == value) {
			return v
		}
	}
	return &a.versions[0]
}

func weighPairs(pairs []sandbox.Pair) (bytes int) {
	for i := range pairs {
		bytes += int(unsafe.Sizeof(pairs[i])) + len(pairs[i].Name) + len(pairs[i].Value)
	}
	return bytes
}

// weigh returns about how many bytes an event holds.
func weigh(e *sandbox.Event) int {
	bytes := int(unsafe.Sizeof(*e)) + len(e.URI) + len(e.Query) + len(e.Body)
	for _, cookie := range e.Cookies {
		bytes += len(cookie)
	}
	return bytes + weighPairs(e.Headers) + weighPairs(e.ResponseHeaders) + weighPairs(e.Context)
}
