package control

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestATenantSeesNothingOfThePrivateSide(t *testing.T) {
	for _, c := range []struct{ cause, origin, detail, want string }{
		{"destination_ip_prohibited", "http://db.internal", "10.0.7.3:80: the address is not public", "(private):80: the address is not public"},
		{"dns_error", "http://a.test", "lookup a.test on [fd00::53]:53: no such host", "lookup a.test on [(private)]:53: no such host"},
		{"connection_terminated", "http://10.0.7.3:80", "tcp 10.0.0.5:4321->10.0.7.3:80: reset", "tcp (private):4321->10.0.7.3:80: reset"},
		{"tls_certificate_error", "https://[fd00::1]", "valid for fd00::, 127.0.0.1, ::1. Not fd00::1", "valid for (private), (private), (private). Not fd00::1"},
		{"connection_refused", "http://a.test", "1.1.1.1:80: refused at 12:30:05, a bad face", "1.1.1.1:80: refused at 12:30:05, a bad face"},
		{"proxy_configuration_error", "", "open /var/lib/bulkhead/x: no such file", "the operator can see why"},
	} {
		for scope, want := range map[wire.Scope]string{wire.ScopeTenant: c.want, wire.ScopeReadOnly: c.detail} {
			r := wire.RequestRecord{Cause: c.cause, Origin: c.origin, Detail: c.detail}
			if (&claim{Scope: scope}).disclose(&r); r.Detail != want {
				t.Errorf("%s reads %q, want %q", scope, r.Detail, want)
			}
			views := []wire.OriginView{{LastError: c.detail}}
			discloseOrigins(scope, wire.OriginList{Items: []wire.OriginHealth{{URL: c.origin, Nodes: views}}})
			if c.origin != "" && views[0].LastError != want {
				t.Errorf("%s reads %q of the origin, want %q", scope, views[0].LastError, want)
			}
		}
	}
}
