package image

import (
	"bytes"
	"crypto/tls"
	"slices"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

func (v *verifier) tlsPolicies() {
	var policy fb.TLSPolicy
	v.each(v.tenant.TlsPoliciesLength(), func(i int) {
		v.tenant.TlsPolicies(&policy, i)
		require(!bytes.ContainsAny(policy.Hsts(), "\r\n\x00") && !bytes.ContainsAny(policy.Terms(), "\r\n\x00"), "a TLS policy that would split a header")
		require(policy.MinVersion() == 0 || policy.MinVersion() == tls.VersionTLS13, "an unknown TLS version")
		v.each(policy.CipherSuitesLength(), func(j int) {
			require(slices.Contains(CipherSuites, policy.CipherSuites(j)), "an unknown cipher suite")
		})
		clients := policy.Clients(nil)
		asks := policy.MinVersion() != 0 || policy.CipherSuitesLength() > 0 || clients != nil
		require(asks == (len(policy.Terms()) > 0), "a TLS policy whose terms do not fit it")
		if clients != nil {
			v.clientCheck(clients)
		}
	})
}

func (v *verifier) clientCheck(check *fb.ClientCheck) {
	check.Needed()
	check.Enforced()
	check.CaBytes()
	v.each(check.NamesLength(), func(i int) { check.Names(i) })
	require(len(check.RevokedBytes())%len(Revocation{}) == 0, "a revocation that is cut short")
}
