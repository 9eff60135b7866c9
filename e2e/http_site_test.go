package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// way is how a client reaches a tenant.
type way struct {
	name          string
	secure, http2 bool
	// relayed means on a connection made to another tenant, whose shard is elsewhere.
	relayed bool
}

var (
	plainWay  = way{name: "plain"}
	http1Ways = []way{plainWay, {name: "TLS", secure: true}, {name: "relayed", secure: true, relayed: true}}
	http2Ways = []way{{name: "h2", secure: true, http2: true}, {name: "relayed h2", secure: true, http2: true, relayed: true}}
	everyWay  = slices.Concat(http1Ways, http2Ways)
)

// estate is an edge whose tenants share the certificate for *.shared.test.
type estate struct {
	edge      *edge
	authority *testkit.Authority
	// doors holds, for each tenant's host, the host of a tenant with no worker in common.
	doors map[string]string
}

// startEstate serves each tenant, given as its fields in YAML's flow style, at NAME.shared.test.
func startEstate(t *testing.T, tenants map[string]string) *estate {
	t.Helper()
	return startEstateOn(t, newEdge(t), tenants)
}

// startEstateOn is startEstate on an edge that has not been started.
func startEstateOn(t *testing.T, e *edge, tenants map[string]string) *estate {
	t.Helper()
	e.Flags = append(e.Flags, "--shard-size", "1")
	const doors = 16 // all in one tenant's shard once in 4^16 runs
	s := &estate{edge: e, authority: testkit.NewAuthority(t), doors: map[string]string{}}
	var file strings.Builder
	add := func(name, fields string) {
		fmt.Fprintf(&file, "---\n{name: %s, domains: {host: %[1]s.shared.test, cert: shared.pem}, %s}\n", name, fields)
	}
	for name, fields := range tenants {
		add(name, fields)
	}
	for i := range doors {
		add(fmt.Sprint("door", i), "routes: {respond: {body: door}}")
	}
	pair := s.authority.Issue(t, "*.shared.test")
	s.edge.write("shared.pem", pair.Cert+pair.Key)
	s.edge.write("tenants.yaml", file.String())
	s.edge.start()
	for name := range tenants {
		host := name + ".shared.test"
		worker := s.edge.shard(host)[0]
		for i := 0; s.doors[host] == ""; i++ {
			if door := fmt.Sprintf("door%d.shared.test", i); s.edge.shard(door)[0] != worker {
				s.doors[host] = door
			}
		}
	}
	return s
}

// visit is one tenant of an estate, reached in one way.
type visit struct {
	way
	*estate
	host string
}

// visitAll runs test, side by side, for each of the ways to a tenant.
func (s *estate) visitAll(t *testing.T, tenant string, ways []way, test func(*testing.T, visit)) {
	for _, w := range ways {
		t.Run(tenant+" "+w.name, func(t *testing.T) {
			t.Parallel()
			test(t, visit{w, s, tenant + ".shared.test"})
		})
	}
}

func (v visit) tlsConfig() *tls.Config {
	config := &tls.Config{RootCAs: v.authority.Pool(), ServerName: v.host}
	if v.relayed {
		config.ServerName = v.doors[v.host]
	}
	return config
}

func (v visit) url(target string) string {
	if v.secure {
		return "https://" + v.host + target
	}
	return "http://" + v.host + target
}

func (v visit) client() *http.Client {
	client := v.edge.client(v.http2)
	client.Transport.(*http.Transport).TLSClientConfig = v.tlsConfig()
	return client
}

// dial opens an HTTP/1 connection.
func (v visit) dial(t *testing.T) *rawConn {
	t.Helper()
	if v.secure {
		return rawDialTLS(t, v.edge.HTTPS, v.tlsConfig())
	}
	return rawDial(t, v.edge.HTTP)
}

// head returns the head of an HTTP/1.1 request for the tenant.
func (v visit) head(methodAndTarget string, lines ...string) string {
	return strings.Join(slices.Concat([]string{methodAndTarget + " HTTP/1.1", "Host: " + v.host}, lines), "\r\n") + "\r\n\r\n"
}

// scene is a test that plays both the client and the origin of a tenant of its own.
type scene func(t *testing.T, v visit, origin *rawOrigin)

// playScenes plays each scene in each way, on one edge.
func playScenes(t *testing.T, ways []way, scenes map[string]scene) {
	playScenesWith(t, "", ways, scenes)
}

// playScenesWith gives each scene's origin group these settings.
func playScenesWith(t *testing.T, settings string, ways []way, scenes map[string]scene) {
	tenants, plays := map[string]string{}, []func(*estate){}
	for name, play := range scenes {
		for _, w := range ways {
			origin, tenant := newRawOrigin(t), fmt.Sprint("scene", len(tenants))
			tenants[tenant] = fmt.Sprintf("origin_groups: {web: {origins: %q, %s}}", origin.URL, settings)
			plays = append(plays, func(s *estate) {
				t.Run(name+"/"+w.name, func(t *testing.T) {
					t.Parallel()
					play(t, visit{w, s, tenant + ".shared.test"}, origin)
				})
			})
		}
	}
	s := startEstate(t, tenants)
	for _, play := range plays {
		play(s)
	}
}

// emptyOK is the shortest answer that leaves a connection fit for another.
const emptyOK = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

// pass sends a request on a new connection, and returns both ends once the
// origin has read its head.
func (v visit) pass(t *testing.T, origin *rawOrigin, request string) (client, server *rawConn, head string) {
	t.Helper()
	client = v.dial(t)
	client.send(request)
	server = origin.accept(t)
	return client, server, server.head()
}

// same stops the test unless got is want.
func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %.300q, want %.300q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// holds fails the test unless text contains every part.
func holds(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.300q is not in %.1000q", part, text)
		}
	}
}

// omits fails the test if text contains any part, in any letter case.
func omits(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(strings.ToLower(text), strings.ToLower(part)) {
			t.Errorf("%q is in %.1000q", part, text)
		}
	}
}
