package message

import (
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
)

// hosts maps authorities to their hosts, or to nothing where they are refused.
var hosts = map[string]string{
	"a.test": "a.test", "A.Test.": "a.test", "a.test:31234": "a.test", "a.test.:": "a.test", "_a-1.test": "_a-1.test",
	"192.0.2.1:80": "192.0.2.1", "[2001:DB8:0::1]:80": "2001:db8::1", "[::ffff:192.0.2.1]": "192.0.2.1",
	strings.Repeat("a", maxHost) + ".": strings.Repeat("a", maxHost), strings.Repeat("a", maxHost+1): "",
	"": "", ".": "", "..": "", ".a": "", "a..test": "", "a.test..": "", ":80": "", "a.test:x": "", "a:1:2": "",
	"../a": "", "a/b": "", "a\x00": "", "u@a.test": "", "*.test": "", "münchen.test": "", "a b": "",
	"::1": "", "[::1": "", "[]": "", "[192.0.2.1]": "", "[fe80::1%eth0]": "",
}

func TestAppendHost(t *testing.T) {
	for authority, want := range hosts {
		if got, valid := AppendHost([]byte("kept "), []byte(authority)); valid != (want != "") || valid && string(got) != "kept "+want {
			t.Errorf("%q: got %q, %v, want %q", authority, got, valid, want)
		}
	}
}

// FuzzAppendHost holds that a host is one plain file name, and the same for every spelling.
func FuzzAppendHost(f *testing.F) {
	for authority := range hosts {
		f.Add(authority)
	}
	f.Fuzz(func(t *testing.T, authority string) {
		got, valid := AppendHost(nil, []byte(authority))
		if !valid {
			return
		}
		host := string(got)
		if filepath.Base(host) != host || host[0] == '.' || len(host) > maxHost || strings.ContainsAny(host, "\x00*\\") {
			t.Fatalf("%q is unsafe as a file name", host)
		}
		spellings := []string{host, host + ".", host + ":443"}
		if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
			spellings = []string{"[" + address.StringExpanded() + "]:443"}
		}
		for _, spelling := range append(spellings, strings.ToUpper(authority)) {
			if again, valid := AppendHost(nil, []byte(spelling)); !valid || string(again) != host {
				t.Fatalf("%q gives %q, but %q gives %q, %v", authority, host, spelling, again, valid)
			}
		}
	})
}

func TestFieldsAreKnownInAnySpelling(t *testing.T) {
	for name, want := range map[string]Name{
		"hOsT": Host, "Proxy-Authorization": HopByHop, "Proxy-Authorization-2": Other, "X-Forwarded": Other,
		"X-Forwarded-For": XForwardedFor, "X_Forwarded_For": Forwarding, "X-Forwarded-Client-Certificate": Forwarding,
		"x_real_ip": Forwarding, "Transfer_Encoding": HopByHop, "Content_Length": HopByHop, "Content_Type": Other,
	} {
		if got := NewField([]byte(name), nil).Known; got != want {
			t.Errorf("%s: got %d, want %d", name, got, want)
		}
	}
}

func TestIsGRPC(t *testing.T) {
	for media, want := range map[string]bool{
		"application/grpc": true, "Application/GRPC+proto": true, "application/grpc-web": false, "application/json": false, "": false,
	} {
		if got := (Header{NewField([]byte("Content-Type"), []byte(media))}).IsGRPC(); got != want {
			t.Errorf("%q: got %v", media, got)
		}
	}
}

func TestEveryCauseIsAnsweredWithoutItsPrivateDetail(t *testing.T) {
	for cause := range Causes {
		response, body := (&Failure{Cause: cause, Err: http.ErrHandlerTimeout}).Response()
		status := string(response.Header.Find("Proxy-Status"))
		if response.Status < 400 || cause.String() == "" || status != "bulkhead; error="+cause.String() || response.Length != int64(len(body)) {
			t.Errorf("cause %d: %d, %q, %q", cause, response.Status, status, body)
		}
		if strings.Contains(string(body), http.ErrHandlerTimeout.Error()) {
			t.Errorf("cause %d shows the operator's error: %q", cause, body)
		}
	}
}
