package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// tailer is a running `bulkhead tail`.
type tailer struct {
	t          *testing.T
	cmd        *exec.Cmd
	out, notes *output
	exited     chan struct{}
}

func newTailer(t *testing.T, admin, token string, args ...string) *tailer {
	tail := &tailer{t: t, cmd: exec.Command(binary, append([]string{"tail"}, args...)...), out: new(output), notes: new(output), exited: make(chan struct{})}
	tail.cmd.Env = append(os.Environ(), "BULKHEAD_TOKEN="+token, "BULKHEAD_ADMIN="+admin)
	tail.cmd.Stdout, tail.cmd.Stderr = tail.out, tail.notes
	return tail
}

// start returns once the tail says that it is attached on these nodes.
func (tail *tailer) start(nodes ...string) *tailer {
	t := tail.t
	t.Helper()
	testkit.Check(t, tail.cmd.Start())
	go func() {
		_ = tail.cmd.Wait()
		close(tail.exited)
	}()
	t.Cleanup(func() {
		_ = tail.cmd.Process.Kill()
		if <-tail.exited; t.Failed() {
			t.Logf("%s wrote:\n%s%.4000s", tail.cmd.Args[1:], tail.notes, tail.out)
		}
	})
	for _, node := range nodes {
		tail.awaitNote("Attached on", node)
	}
	return tail
}

func (tail *tailer) awaitNote(parts ...string) {
	tail.t.Helper()
	testkit.Eventually(tail.t, fmt.Sprint("the tail says ", parts), func() bool {
		return slices.ContainsFunc(strings.Split(tail.notes.String(), "\n"), func(line string) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
		})
	})
}

// await returns what the tail has printed, once that has the reply's request.
func (tail *tailer) await(r reply) string {
	tail.t.Helper()
	id := r.Header.Get("X-Request-Id")
	testkit.Eventually(tail.t, "the tail shows "+id, func() bool { return strings.Contains(tail.out.String(), id) })
	return tail.out.String()
}

// records is await for a tail with --json. It returns them by path, and all the paths in order.
func (tail *tailer) records(r reply) (map[string]wire.RequestRecord, string) {
	tail.t.Helper()
	byPath, paths := map[string]wire.RequestRecord{}, ""
	for line := range strings.Lines(tail.await(r)) {
		var record wire.RequestRecord
		testkit.Check(tail.t, json.Unmarshal([]byte(line), &record))
		byPath[record.Path], paths = record, paths+record.Path+" "
	}
	return byPath, strings.TrimSpace(paths)
}

func (tail *tailer) status() int {
	tail.t.Helper()
	testkit.Receive(tail.t, "the tail's end", tail.exited)
	return tail.cmd.ProcessState.ExitCode()
}

const tailedTenant = `---
name: %[1]s
domains: %[1]s.test
origin_groups: {web: {origins: %[2]q}, slow: {origins: %[3]q}, dead: {origins: %[4]q}, named: {origins: %[5]q}}
routes:
  - {paths: "/*", origin_group: web}
  - {paths: "/dead/*", origin_group: dead}
  - {paths: "/named/*", origin_group: named}
  - {paths: "/slow/*", origin_group: slow, cache: true, rule_sets: site}
rule_sets: {site: {then: {action: mark}}}
actions: {mark: {code: "function handler(event) { return event }"}}
waf: {mode: prevent, rules: {name: no-admin, when: {field: path, begins_with: /admin}, do: block}}
`

const tailedPause = 40 * time.Millisecond

// tailedTenants have a witness, an origin that pauses before its head and before its end, and one that is dead, also by name.
func tailedTenants(t *testing.T, names ...string) (text string) {
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(tailedPause)
		w.Header().Set("Cache-Control", "max-age=600")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(tailedPause)
	}))
	t.Cleanup(slow.Close)
	web, dead := newWitness(t, "web"), refusingOrigin(t)
	for _, name := range names {
		text += fmt.Sprintf(tailedTenant, name, web.URL, slow.URL, dead, strings.Replace(dead, "127.0.0.1", "db.origin.test", 1))
	}
	return text
}

func TestTail(t *testing.T) {
	t.Parallel()
	var last atomic.Uint32
	last.Store(1)
	e := startEdge(t, "", "--workers", "1", "--shard-size", "1", "--resolver", serveOriginNames(t, &last))
	e.apply(tailedTenants(t, "shop", "flood", "reborn", "other"))
	operator := accessHolder{e, operatorToken}
	tail := func(t *testing.T, token string, args ...string) *tailer {
		return newTailer(t, e.Admin, token, args...).start("")
	}

	t.Run("causes and phases", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		c.ask("shop.test", "/dead/before?secret")
		c.ask("shop.test", "/before?status=503")
		c.ask("shop.test", "/fine")
		all, text := tail(t, operatorToken, "shop", "--json"), tail(t, operatorToken, "shop", "--status", "403,50x", "--host", "SHOP.test")
		c.ask("other.test", "/dead/another")
		c.ask("shop.test\r\nCookie: secret\r\nAuthorization: secret", "/admin/\u009b2J\u202e\xff?secret")
		c.ask("shop.test", "/slow/a")
		c.ask("shop.test", "/slow/b")
		c.ask("shop.test", "/slow/b")
		last := c.ask("shop.test", "/dead/after")
		got, paths := all.records(last)
		same(t, "the paths", paths, "/dead/before /before /admin/\u009b2J\u202e\ufffd /slow/a /slow/b /slow/b /dead/after")
		if r := got["/dead/before"]; !r.Recent || r.Cause != "connection_refused" || r.Culprit != "origin" || r.Phases.Connect <= 0 || r.Node == "" {
			t.Errorf("the earlier edge error is %+v", r)
		}
		if r := got["/before"]; !r.Recent || r.Status != 503 || r.Cause != wire.OriginResponse || r.Origin == "" {
			t.Errorf("the origin's earlier error is %+v", r)
		}
		miss, hit, sum := got["/slow/a"], got["/slow/b"], 0.0
		for _, ms := range miss.Phases.All() {
			sum += *ms
		}
		if p := miss.Phases; miss.Cache != "miss" || p.Origin < 0.5*float64(tailedPause.Milliseconds()) || min(p.Firewall, p.Rules, p.Actions, p.Cache, p.Connect, p.Transfer) <= 0 ||
			sum > miss.TotalMS+0.02 || sum < miss.TotalMS-0.02 || miss.Rules != "site/1" {
			t.Errorf("the miss is %+v", miss)
		}
		if hit.Cache != "hit" || hit.Phases.Cache <= 0 || hit.Phases.Origin != 0 {
			t.Errorf("the hit is %+v", hit)
		}
		shown := text.await(last)
		holds(t, shown, `403  GET shop.test/admin/\u009b2J\u202e`, "waf=blocked waf_rule=no-admin", "connection_refused (origin)", "connect ", "(earlier)")
		same(t, "the lines that pass the filter", strings.Count(shown, "\n"), 4)
		same(t, "a secret or a control is shown", strings.Contains(shown+all.out.String(), "secret") || strings.ContainsAny(shown+all.out.String(), "\u009b\u202e"), false)
		signalProcess(t, all.cmd.Process.Pid, syscall.SIGINT)
		same(t, "the status after a signal", all.status(), 0)

		worker := e.processes("worker")[0]
		signalProcess(t, worker.PID, syscall.SIGKILL)
		testkit.Eventually(t, "the worker is replaced", func() bool {
			successor := e.processes("worker")[0]
			return successor.PID != worker.PID && successor.State == "running"
		})
		text.await(e.get("http://shop.test/dead/successor"))
		text.awaitNote("has ended", "may be missing")
	})

	t.Run("a flood hides no error", func(t *testing.T) {
		c := rawDial(t, e.HTTP)
		pushedOut := c.ask("flood.test", "/dead/first").Header.Get("X-Request-Id")
		for range 20 {
			c.ask("flood.test", "/dead/more")
		}
		holds(t, operator.want(0, pushedOut, "tail", "flood", "--no-follow", "--request-id", pushedOut), "/dead/first")

		all := tail(t, operatorToken, "flood", "--recent", "0")
		const flood = 2000
		for range flood / 100 {
			c = rawDial(t, e.HTTP)
			c.send(strings.Repeat("GET /admin/"+strings.Repeat("x", 1000)+" HTTP/1.1\r\nHost: flood.test\r\n\r\n", 100))
			for range 100 {
				c.reply()
			}
		}
		all.await(c.ask("flood.test", "/dead/rare"))
		testkit.Eventually(t, "each request is shown or counted", func() bool {
			total := strings.Count(all.out.String(), "/admin/")
			for line := range strings.Lines(strings.ReplaceAll(all.notes.String(), ",", "")) {
				var dropped int
				_, _ = fmt.Sscanf(line, "Dropped %d", &dropped)
				total += dropped
			}
			return total == flood
		})
	})

	t.Run("ends", func(t *testing.T) {
		operator.want(1, `no tenant "nobody"`, "tail", "nobody")
		operator.want(1, `no node "nowhere"`, "tail", "shop", "--node", "nowhere")
		operator.want(2, "--status", "tail", "shop", "--status", "5")
		owner := operator.create("--name", "owner", "--scope", "tenant:other")
		owner.want(1, "alone", "tail", "shop")
		e.get("http://other.test/named/earlier")
		revoked := tail(t, owner.token, "other", "--path", "/named")
		shown := revoked.await(e.get("http://other.test/named/live")) + owner.want(0, "/named/earlier", "status", "other")
		same(t, "the errors that hide from a tenant what its origin's name stands for", strings.Count(shown, "(private):"), 4)
		same(t, "they hide it from the operator", strings.Contains(operator.want(0, "/named/live", "status", "other"), "(private)"), false)
		operator.want(0, "", "token", "revoke", "owner")
		same(t, "the status of a revoked tail", revoked.status(), 1)

		reader, writer, err := os.Pipe()
		testkit.Check(t, err)
		piped := newTailer(t, e.Admin, operatorToken, "other")
		piped.cmd.Stdout = writer
		piped.start("")
		_, _ = writer.Close(), reader.Close()
		same(t, "the status at a closed pipe", piped.status(), 0)

		e.get("http://reborn.test/dead/predecessor")
		deleted := tail(t, operatorToken, "reborn")
		operator.want(0, "", "delete", "reborn", "--yes")
		e.apply(tailedTenants(t, "reborn"))
		e.get("http://reborn.test/dead/successor")
		same(t, "the status after a deletion", deleted.status(), 1)
		holds(t, deleted.notes.String(), "has been deleted")
		seen := operator.want(0, "/successor", "tail", "reborn", "--no-follow") + operator.want(0, "/successor", "status", "reborn")
		same(t, "one life sees the other", strings.Contains(seen, "predecessor") || strings.Contains(deleted.out.String(), "successor"), false)
	})
}

func TestTailOfAFleet(t *testing.T) {
	t.Parallel()
	f := startFleet(t, testkit.Postgres(t))
	near := f.addNode("near", 0)
	second := f.addControl()
	far := f.addNode("far", 0, "--control", "http://"+second.Admin)
	f.apply(tailedTenants(t, "shop"))
	near.get("http://shop.test/dead/near")
	far.get("http://shop.test/dead/far")
	errorsAt := func(control *edge) (found string) {
		var list wire.ErrorList
		control.read("/v1/tenants/shop/errors", &list)
		for _, e := range list.Items {
			found += e.Node + e.Path + " "
		}
		return found + fmt.Sprint(list.Missing)
	}
	for _, control := range f.Controls {
		testkit.Eventually(t, "control lists both errors", func() bool { return errorsAt(control) == "far/dead/far near/dead/near []" })
	}

	tail := newTailer(t, f.Admin, operatorToken, "shop", "--json").start("near", "far")
	onlyFar := newTailer(t, second.Admin, operatorToken, "shop", "--json", "--node", "far", "--recent", "0").start("far")
	tail.await(near.get("http://shop.test/near"))
	// It takes more than one notification to carry these.
	c := rawDial(t, far.HTTP)
	for range 20 {
		c.ask("shop.test", "/"+strings.Repeat("x", 2000))
	}
	last := c.ask("shop.test", "/far")
	got, _ := tail.records(last)
	same(t, "the nodes", got["/near"].Node+got["/far"].Node+got["/dead/far"].Node, "nearfarfar")
	same(t, "the lines of one node", strings.Count(onlyFar.await(last), "\n"), 21)

	f.killGroup()
	tail.awaitNote("trying again")
	meanwhile := near.get("http://shop.test/dead/meanwhile")
	f.start()
	tail.awaitNote("Attached again")
	tail.await(meanwhile)
	testkit.Eventually(t, "the other control's node is seen again", func() bool {
		far.get("http://shop.test/again")
		return strings.Contains(tail.out.String(), "/again")
	})
	same(t, "how often errors are shown", strings.Count(tail.out.String(), `"path":"/dead/`), 3)

	freezeProcess(t, far.processes("agent")[0].PID)
	holds(t, errorsAt(f.edge), "near/dead/meanwhile near/dead/near [{far ")
}
