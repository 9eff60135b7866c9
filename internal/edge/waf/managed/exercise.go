package managed

import (
	"net/netip"

	"github.com/bulkhead/bulkhead/internal/image"
	"github.com/bulkhead/bulkhead/internal/match"
)

// Probe puts a harmless request through the rules, with no tenant's tuning. An error or a
// panic is then the rules' own. Whether they block it is not its concern.
func (s *Set) Probe() error { return new(Tuning).try(s, "/?q=1") }

// Exercise is for the taster. It tests each of the tuning's conditions, and puts an attack
// through the rules so that its overrides and exclusions are consulted.
// It calls step after each piece.
func (t *Tuning) Exercise(set *Set, step func()) error {
	subject := synthetic("/")
	if err := t.conditions.Prepare(subject, step); err != nil {
		return err
	}
	return t.try(set, "/?q=%3Cscript%3E")
}

// Warm does the work that the rules put off until Probe and Exercise first need it.
func (s *Set) Warm() error {
	return (&Tuning{Paranoia: image.MaxParanoia, Responses: true, threshold: 1 << 20}).Exercise(s, func() {})
}

func (t *Tuning) try(set *Set, target string) error {
	var i Inspection
	defer i.Reset()
	if err := i.Request(set, t, &Request{Subject: synthetic(target)}); err != nil {
		return err
	}
	return i.Response(200, []match.Field{{Name: []byte("Content-Type"), Value: []byte("text/plain")}}, []byte("ok"))
}

func synthetic(target string) *match.Subject {
	host, client := []byte("probe.invalid"), netip.MustParseAddrPort("192.0.2.1:49152")
	return &match.Subject{Request: match.Request{
		Method: []byte("GET"), Target: []byte(target), Authority: host, Host: host, Version: "1.1", Socket: client, Client: client.Addr(),
		Header: []match.Field{
			{Name: []byte("Host"), Value: host}, {Name: []byte("User-Agent"), Value: []byte("Bulkhead")}, {Name: []byte("Accept"), Value: []byte("*/*")},
		},
	}}
}
