package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestFleetRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	e := newEdge(t)
	for args, want := range map[string]string{
		"node --name a":              "--control",
		"node --control 127.0.0.1:1": "--name",
		"node --name a --control http://control.invalid:8070":                       "https://control.invalid:8070",
		"node --name a --control 127.0.0.1:1 --control http://control.invalid:8070": "TLS",
		"node --name a/b --control 127.0.0.1:1":                                     "--name",
		"node --name a --control 127.0.0.1:1 --stage=-1":                            "--stage",
		"node --name a --control 127.0.0.1:1 --ring third":                          "--ring",
		"node --name a --control 127.0.0.1:1 --location 91,0":                       "--location must be",
		"node --name a --control 127.0.0.1:1 --serves nl,Europe":                    `not "Europe"`,
		"node --name a --control 127.0.0.1:1 --probe [127.0.0.1]:80":                "--probe needs --public-ip",
		"node --name a --control 127.0.0.1:1 --public-ip here":                      "--public-ip",
		"control --database mysql://me:hunter2@db.invalid/edge":                     "postgres://",
		"control --tls-cert cert.pem":                                               "--tls-key",
		"control --tls-name a..b":                                                   "--tls-name",
		"run --bake=-1s":                                                            "--bake",
	} {
		text, status := e.cli(append(strings.Fields(args), "--data", e.Data)...)
		same(t, args, status, 2)
		holds(t, text, want)
		omits(t, text, "hunter2")
	}
}

func TestFleetSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	f.newControl(t, "--data", f.Data).failsToStart(f.Data, "in use by process "+strconv.Itoa(f.Cmd.Process.Pid))
	f.newControl(t, "--admin", f.Admin).failsToStart(f.Admin, "in use", "--admin")
	f.newControl(t, "--tls-cert", f.Data+"/missing", "--tls-key", f.Data+"/missing").failsToStart("missing", "--tls-cert")

	lost, err := url.Parse(refusingOrigin(t))
	testkit.Check(t, err)
	control := f.newControl(t, "--database", "postgres://me:hunter2@"+lost.Host+"/edge")
	control.failsToStart(lost.Host)
	omits(t, control.Output.String(), "hunter2")

	f.Controls = f.Controls[:1]
	tokenless := f.newNode("a", 0)
	tokenless.Env = append(tokenless.Env, "BULKHEAD_TOKEN=")
	tokenless.failsToStart("BULKHEAD_TOKEN", filepath.Join(tokenless.Data, "token"))
	f.newNode("a", 0, "--control", "https://"+f.Admin, "--ca", f.Data+"/secret.key").failsToStart("no PEM certificate", wire.RootFile)

	stranger := f.newNode("a", 0)
	stranger.Env = append(stranger.Env, "BULKHEAD_TOKEN=mistyped")
	stranger.launch()
	stranger.comesToPrint("control refused the node's token")
	stranger.comesToPrint("the node has nothing to serve")
	omits(t, stranger.Output.String(), "mistyped")
	stranger.leave()
	f.leave()
}

func TestFleetKeepsTheDatabasesPasswordToControl(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(testkit.Postgres(t))
	testkit.Check(t, err)
	password, has := database.User.Password()
	if !has {
		password = "not-for-workers"
		database.User = url.UserPassword(database.User.Username(), password)
	}
	e := startEdge(t, saying("a", "a"), "--database", database.String())
	e.says("a.test", "a")
	for _, p := range e.wholeTree() {
		for _, file := range []string{"cmdline", "environ"} {
			if text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, file)); p.Role != "supervisor" && p.Role != "control" && strings.Contains(string(text), database.User.String()) {
				t.Errorf("the %s has the password in its %s", p.Role, file)
			}
		}
	}
	omits(t, e.Output.String(), ":"+password)
	if _, err := os.Stat(filepath.Join(e.Data, "control.db")); err == nil {
		t.Error("control used SQLite")
	}
}

func TestFleetFeedOverTLS(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "", "--tls-name", "control.example")
	root, secure := filepath.Join(f.Data, wire.RootFile), "https://"+f.Admin
	trusted := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Check(t, os.WriteFile(trusted, []byte(testkit.NewAuthority(t).Cert), 0o600))
	dial(t, f.Admin) // a silent client delays no other

	node := f.newNode("a", 0, "--control", secure, "--ca", trusted)
	node.launch()
	node.comesToPrint("is not trusted")
	text, status := f.cli("get", "--admin", secure, "--ca", trusted)
	same(t, text, status, 1)
	holds(t, text, "is not trusted", wire.RootFile)

	right, err := os.ReadFile(root)
	testkit.Check(t, err)
	testkit.Check(t, os.WriteFile(trusted, right, 0o600))
	node.awaitGreeting()
	text, status = f.cli("apply", f.tenantFile(saying("a", "one")), "--admin", secure, "--data", f.Data)
	same(t, text, status, 0)
	node.says("a.test", "one")

	f.leave()
	f.start()
	f.apply(saying("a", "two"))
	node.says("a.test", "two")
	config := f.tlsConfig("control.example")
	config.RootCAs.AppendCertsFromPEM(right)
	testkit.Check(t, tls.Client(dial(t, f.Admin), config).Handshake())
}

func TestFleetRestoreBringsBackTheRootThatNodesTrust(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	node := f.addNode("a", 0, "--control", "https://"+f.Admin, "--ca", filepath.Join(f.Data, wire.RootFile))
	f.apply(saying("a", "one"))
	backup := filepath.Join(t.TempDir(), "backup")
	text, status := f.cli("backup", backup)
	same(t, text, status, 0)
	f.killGroup()

	next := f.newControl(t, "--admin", f.Admin, "--key-file", filepath.Join(f.Data, "secret.key"))
	next.start()
	node.comesToPrint("is not trusted")
	text, status = next.cli("restore", backup, "--yes")
	same(t, text, status, 0)
	next.awaitNodeState("a", "live")
	next.apply(saying("a", "two"))
	node.says("a.test", "two")
}

func TestFleetNodeJoinsRun(t *testing.T) {
	t.Parallel()
	f := &fleet{edge: startEdge(t, saying("a", "one"), "--bake", "100ms")}
	f.Controls = []*edge{f.edge}
	node := f.addNode("second", 1, "--control", "https://"+f.Admin, "--ca", filepath.Join(f.Data, wire.RootFile))
	node.says("a.test", "one")
	f.apply(saying("b", "b"))
	node.says("b.test", "b")
	f.says("b.test", "b")
}

func TestFleetControlReloadsItsOwnCertificate(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "admin.pem")
	renew := func() *tls.Config {
		authority := testkit.NewAuthority(t)
		pair := authority.Issue(t, "127.0.0.1")
		testkit.Check(t, os.WriteFile(file, []byte(pair.Cert+pair.Key), 0o600))
		return &tls.Config{RootCAs: authority.Pool()}
	}
	first := renew()
	f := startFleet(t, "", "--tls-cert", file, "--tls-key", file)
	shows := func(config *tls.Config) bool {
		conn, err := tls.Dial("tcp", f.Admin, config)
		return err == nil && conn.Close() == nil
	}
	testkit.Check(t, os.WriteFile(file, []byte("half a file"), 0o600))
	f.comesToPrint("keeps the certificate that it has")
	same(t, "the first certificate is shown", shows(first), true)
	second := renew()
	testkit.Eventually(t, "the new certificate is shown", func() bool { return shows(second) })
}

func (f *fleet) newToken(request string) string {
	f.t.Helper()
	var token wire.NewToken
	testkit.Check(f.t, json.Unmarshal([]byte(f.api(http.MethodPost, "/v1/tokens", request).Text), &token))
	return token.Secret
}

func TestFleetNodeAnswersForItself(t *testing.T) {
	t.Parallel()
	f := startFleet(t, "")
	joining, reader, customer := f.newToken(`{"scope": "node"}`), f.newToken(`{"scope": "read-only"}`), f.newToken(`{"tenant": "a"}`)
	node := f.newNode("edge-1", 0, "--site", "ams", "--zone", "z1", "--ring", "fallback", "--public-ip", "192.0.2.7", "--peer", "127.0.0.1:7000")
	node.Env = append(node.Env, "BULKHEAD_TOKEN=")
	testkit.Check(t, os.WriteFile(filepath.Join(node.Data, "token"), []byte(joining+"\n"), 0o600))
	node.start()
	f.apply(saying("a", "a"))
	holds(t, f.api(http.MethodGet, "/v1/nodes", "").Text, `"ams"`, `"z1"`, `"fallback"`, `"192.0.2.7"`, `"127.0.0.1:7000"`)

	text, status := node.cli("where", "a.test")
	same(t, text, status, 0)
	holds(t, text, "edge-1")
	testkit.Eventually(t, "control names the same shard", func() bool {
		atControl, _ := f.cli("where", "a.test")
		return atControl == text
	})
	text, status = node.cli("get")
	same(t, text, status, 1)
	holds(t, text, f.Admin)
	same(t, "control processes", len(node.processes("control")), 0)
	same(t, "taster processes", len(node.processes("taster")), 1)

	expect := func(token, route string, status int) {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		request, err := http.NewRequest(method, "http://"+node.Admin+path, nil)
		testkit.Check(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		r := readReply(t, response, err)
		same(t, route+": "+r.Text, r.StatusCode, status)
		same(t, route+" is a problem", r.Header.Get("Content-Type") == "application/problem+json", status != http.StatusOK)
	}
	expect("", "GET /readyz", 200)
	expect("", "GET /v1/node", 401)
	expect("mistyped", "GET /metrics", 401)
	expect(customer, "GET /v1/node", 403)
	expect(reader, "GET /metrics", 200)
	expect(reader, "POST /v1/node", 405)
	expect(reader, "GET /v1/where/A.test:443", 200)
	expect(reader, "GET /v1/where/b.test", 404)
	expect(reader, "GET /v1/where/a..test", 422)
	expect(reader, "GET /v1/tenants/a/errors", 200)
	expect(reader, "GET /v1/tenants/b/errors", 404)

	f.killGroup()
	expect(reader, "GET /v1/node", 200)
	node.leave()
	node.start()
	node.says("a.test", "a")
	expect(joining, "GET /v1/node", 200)
	expect(reader, "GET /v1/node", 503)
}
