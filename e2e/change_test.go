package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

func (e *edge) comesToForget(host string) {
	e.t.Helper()
	testkit.Eventually(e.t, host+" is unknown", func() bool { return e.answerAt(host).StatusCode == http.StatusNotFound })
}

func TestChangesAreLiveUnderTraffic(t *testing.T) {
	t.Parallel()
	e := startEdge(t, "")
	versions := strings.Fields("v0 v1 v2 v3 v4 v5")
	e.apply(saying("a", versions[0]))
	before, flow := e.wholeTree(), e.startTraffic("a.test", versions...)
	lasting := []*rawConn{rawDial(t, e.HTTP), rawDialTLS(t, e.HTTPS, e.tlsConfig("a.test"))}
	for _, version := range versions {
		e.apply(saying("a", version, version+".test"))
		e.says(version+".test", version)
		for _, conn := range lasting {
			if r := conn.ask("a.test", "/"); r.Text != version {
				t.Errorf("an open connection got %q once %s was live", r.Text, version)
			}
		}
	}
	flow.stop()
	if r := e.answerAt("v4.test"); r.StatusCode != http.StatusNotFound {
		t.Errorf("a host that was given up got %s", r.Status)
	}
	if after := e.wholeTree(); fmt.Sprint(before) != fmt.Sprint(after) {
		t.Errorf("the processes were %v, and are %v", before, after)
	}
}

func TestChangesLeaveAWebSocketOpen(t *testing.T) {
	t.Parallel()
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		for {
			if kind, data, err := conn.Read(t.Context()); err != nil || conn.Write(t.Context(), kind, data) != nil {
				return
			}
		}
	}))
	t.Cleanup(origin.Close)
	e := startEdge(t, proxying("chat", origin.URL), "--workers", "2")
	var sockets []*websocket.Conn
	for _, url := range []string{"ws://chat.test", "wss://chat.test"} {
		conn, _, err := websocket.Dial(t.Context(), url, &websocket.DialOptions{HTTPClient: e.client(false)})
		testkit.Check(t, err)
		t.Cleanup(func() { _ = conn.CloseNow() })
		sockets = append(sockets, conn)
	}
	for _, name := range []string{"other", "chat"} {
		e.apply(saying(name, "changed"))
		e.says(name+".test", "changed")
		for _, conn := range sockets {
			testkit.Check(t, conn.Write(t.Context(), websocket.MessageText, []byte(name)))
			if _, echo, err := conn.Read(t.Context()); string(echo) != name {
				t.Errorf("after a change to %s: %q, %v", name, echo, err)
			}
		}
	}
}

func TestChangesToFilesAreFollowed(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("steady", "steady"))
	flow := e.startTraffic("steady.test", "steady")
	in := func(name string) string { return filepath.Join(e.Tenants, name) }
	save := func(name, text string) { testkit.Check(t, os.WriteFile(in(name), []byte(text), 0o600)) }

	// As editors save: renamed over, in place, and with the old file moved aside.
	e.write("a.yaml", saying("a", "renamed"))
	e.comesToSay("a.test", "renamed")
	edited := e.startTraffic("a.test", "renamed", "in place", "anew")
	save("a.yaml", saying("a", "in place"))
	e.comesToSay("a.test", "in place")
	testkit.Check(t, os.Rename(in("a.yaml"), in("a.yaml~")))
	save("a.yaml", "\uFEFF"+strings.ReplaceAll(saying("a", "anew"), "\n", "\r\n"))
	e.comesToSay("a.test", "anew")

	e.write("a.yaml", "name: a\ndomains: [a.test]\norigns: [http://localhost]\n"+saying("b", "b"))
	e.comesToPrint(in("a.yaml") + ":3:1: ")
	e.comesToPrint("did you mean")
	e.comesToSay("b.test", "b")
	edited.stop()
	e.says("a.test", "anew")

	// As the kubelet updates a ConfigMap's volume.
	for _, version := range []string{"..1", "..2"} {
		testkit.Check(t, os.Mkdir(in(version), 0o700))
		save(version+"/map.yaml", saying("map", version))
		testkit.Check(t, os.Symlink(version, in("..data_tmp")))
		testkit.Check(t, os.Rename(in("..data_tmp"), in("..data")))
		if version == "..1" {
			testkit.Check(t, os.Symlink("..data/map.yaml", in("map.yaml")))
		}
		e.comesToSay("map.test", version)
	}

	testkit.Check(t, os.Remove(in("a.yaml")))
	e.comesToForget("a.test")
	e.comesToForget("b.test")
	flow.stop()
}

func TestChangeToATemplateReachesItsTenants(t *testing.T) {
	t.Parallel()
	const template = "template: app\nroutes: [{respond: {body: %s}}]\n"
	e := newEdge(t)
	e.write("a.yaml", "{name: a, from: app, domains: a.test}\n---\n{name: own, from: app, domains: own.test, routes: [{respond: {body: own}}]}\n")
	e.write("z.yaml", fmt.Sprintf(template, "one"))
	e.start()
	e.apply("{name: b, from: app, domains: b.test}")
	e.says("a.test", "one")
	e.says("b.test", "one")
	e.write("z.yaml", fmt.Sprintf(template, "two"))
	e.comesToSay("a.test", "two")
	e.comesToSay("b.test", "two")
	e.says("own.test", "own")
}

func TestChangeMovesAHostBetweenTenants(t *testing.T) {
	t.Parallel()
	e := startEdge(t, crowd(), "--shard-size", "1")
	giver, taker := "t0", e.stranger("t0.test")
	e.apply(saying(giver, giver, "moving.test"))

	e.write("claim.yaml", saying("late", "late", "MOVING.test"))
	e.comesToPrint(`moving.test belongs to tenant "t0"`)
	e.says("moving.test", giver)
	testkit.Check(t, os.Remove(filepath.Join(e.Tenants, "claim.yaml")))

	flow, lasting := e.startTraffic("moving.test", giver, taker), rawDial(t, e.HTTP)
	for round := range 6 {
		// The taker gives up a host of its own in the same change.
		e.apply(saying(giver, giver, fmt.Sprint("spare", round, ".test")) + saying(taker, taker, "moving.test"))
		if r := lasting.ask("moving.test", "/"); r.Text != taker {
			t.Errorf("an open connection got %s %q, want %s", r.Status, r.Text, taker)
		}
		e.says("moving.test", taker)
		giver, taker = taker, giver
	}
	flow.stop()
}

func TestChangesThroughTheDomainAPI(t *testing.T) {
	t.Parallel()
	e := startEdge(t, saying("a", "a")+saying("b", "b"))
	change := func(method, path, body string) {
		t.Helper()
		r := e.api(method, path, body)
		var made wire.Change
		if testkit.Check(t, json.Unmarshal([]byte(r.Text), &made)); r.StatusCode != http.StatusAccepted {
			t.Fatalf("%s %s: %s %s", method, path, r.Status, r.Text)
		}
		var rollout wire.Rollout
		if e.read("/v1/rollouts/"+made.Rollout+"?wait=15s", &rollout); rollout.State != wire.Live {
			t.Fatalf("%s %s: %+v", method, path, rollout)
		}
	}
	change(http.MethodPut, "/v1/tenants/a/domains/B%C3%BCcher.test", "")
	e.says("xn--bcher-kva.test", "a")
	if r := e.api(http.MethodPut, "/v1/tenants/b/domains/xn--bcher-kva.test", ""); r.StatusCode != http.StatusConflict {
		t.Errorf("a second claim got %s", r.Status)
	}

	authority := testkit.NewAuthority(t)
	for range 2 { // the second is a renewal
		pair := authority.Issue(t, "shop.example")
		body, err := json.Marshal(wire.DomainCertificates{Cert: pair.Cert, Key: pair.Key})
		testkit.Check(t, err)
		change(http.MethodPut, "/v1/tenants/b/domains/shop.example", string(body))
		response, err := e.client(true, authority).Get("https://shop.example")
		if r := readReply(t, response, err); r.Text != "b" || !r.TLS.PeerCertificates[0].Equal(pair.TLS.Leaf) {
			t.Errorf("got %q, or another certificate", r.Text)
		}
	}
	var domain wire.Domain
	if e.read("/v1/domains/shop.example", &domain); domain.Tenant != "b" || domain.Certificate.Source != "tenant" {
		t.Errorf("the domain is %+v", domain)
	}
	change(http.MethodDelete, "/v1/tenants/b/domains/shop.example", "")
	if r := e.answerAt("shop.example"); r.StatusCode != http.StatusNotFound {
		t.Errorf("a removed domain got %s", r.Status)
	}
}

func TestChangeListsAHostOnceForEachCertificate(t *testing.T) {
	t.Parallel()
	authority := testkit.NewAuthority(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Check(t, err)
	domain := func(pair testkit.Pair) string {
		return fmt.Sprintf("{host: two.example, cert: %q, key: %q}", pair.Cert, pair.Key)
	}
	e := startEdge(t, saying("b", "b")+
		saying("a", "a", domain(authority.IssueFor(t, key, "two.example")), domain(authority.Issue(t, "two.example"))))
	e.says("b.test", "b")
	for suite, want := range map[uint16]x509.PublicKeyAlgorithm{
		tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256: x509.RSA, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256: x509.ECDSA,
	} {
		config := e.tlsConfig("two.example", authority)
		config.MaxVersion, config.CipherSuites = tls.VersionTLS12, []uint16{suite}
		conn := rawDialTLS(t, e.HTTPS, config)
		got := conn.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].PublicKeyAlgorithm
		if r := conn.ask("two.example", "/"); got != want || r.Text != "a" {
			t.Errorf("a client for %v got %v and %q", want, got, r.Text)
		}
	}
}

func TestChangesThroughTheCommands(t *testing.T) {
	t.Parallel()
	e, file := startEdge(t, ""), filepath.Join(t.TempDir(), "a.yaml")
	save := func(text string) { testkit.Check(t, os.WriteFile(file, []byte(text), 0o600)) }
	run := func(wantStatus int, wantText string, args ...string) string {
		t.Helper()
		text, status := e.cli(args...)
		if status != wantStatus || !strings.Contains(text, wantText) {
			t.Errorf("%v: want status %d and %q, got %d:\n%s", args, wantStatus, wantText, status, text)
		}
		return text
	}
	save(saying("shop", "first"))
	run(0, "shop", "apply", file)
	e.says("shop.test", "first")
	save(run(0, "shop.test", "get", "shop"))
	run(0, "unchanged", "apply", file)
	save(saying("shop", "second"))
	run(0, "second", "apply", "--dry-run", file)
	save(saying("rival", "rival", "shop.test"))
	run(1, file+":3:", "apply", file)
	e.says("shop.test", "first")

	run(0, strings.Trim(fmt.Sprint(e.shard("shop.test")), "[]"), "where", "https://SHOP.test:8443/x")
	run(0, fmt.Sprint(e.Cmd.Process.Pid), "status")
	run(0, "shop.test", "status", "shop")
	run(0, "shop", "delete", "shop", "--yes")
	if r := e.answerAt("shop.test"); r.StatusCode != http.StatusNotFound {
		t.Errorf("a deleted tenant got %s", r.Status)
	}
	run(1, "shop", "get", "shop")
	run(1, "shop.test", "where", "shop.test")
}

func TestChangeThroughBothAFileAndTheAPI(t *testing.T) {
	t.Parallel()
	e := newEdge(t)
	e.write("shop.yaml", saying("shop", "first"))
	e.start()
	if r := e.api(http.MethodPut, "/v1/tenants/shop/domains/customer.test", ""); r.StatusCode != http.StatusAccepted {
		t.Fatal(r.Status, r.Text)
	}
	e.write("shop.yaml", saying("shop", "second"))
	e.comesToSay("customer.test", "second")

	e.apply(saying("shop", "by hand"))
	e.write("shop.yaml", saying("shop", "third"))
	e.comesToPrint("a file overwrote changes made through the API")

	e.write("shop.yaml", "name: [\n")
	testkit.Eventually(t, "the broken file in the status", func() bool {
		text, _ := e.cli("status")
		return strings.Contains(text, "Problems in 1 file") && strings.Contains(text, "shop.yaml:1:")
	})
	if got := e.scrape()["bulkhead_control_files_with_problems"]; got != 1 {
		t.Errorf("the gauge is %v, want 1", got)
	}
	if text, status := e.cli("delete", "shop", "--yes"); status != 0 || !strings.Contains(text, "shop.yaml, and `run` will bring it back") {
		t.Errorf("delete ended with %d:\n%s", status, text)
	}
}
