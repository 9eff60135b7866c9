package e2e

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	interop "google.golang.org/grpc/interop/grpc_testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// labScript does at the request hook what X-Do names, and at the response hook what X-Then does.
const labScript = `
const moves = {
  show(e) { e.response.response_code = 200; e.response.body = JSON.stringify(e) },
  edit(e) {
    const h = e.request.headers;
    h['X-Added'] = 'new'; h['x-changed'] += '!'; h['x-user'] = 'guest'; h.host = 'chosen.test'; delete h['x-gone'];
    e.request.method = 'post'; e.request.uri += '/é x'; e.request.query_string = 'b=2';
  },
  prefix(e) { e.request.uri = '/teams' + e.request.uri },
  suffix(e) { e.request.uri += '/' + e.request.headers['x-part'] },
  dawdle(e) { for (let i = 0; i < 1e5; i++); },
  unvia(e) { e.request.headers = {} },
  second(e) { e.origin.id = e.origin_data[1].id },
  stamp(e) {
    e.response.response_code = 200;
    e.response.headers['x-stamp'] = e.request.headers['x-who'];
    e.response.set_cookie_headers.push('who=' + e.request.headers['x-who']);
  },
  redirect(e) { e.response.response_code = 302; e.response.headers.location = '/there' },
  deny(e) { e.response.response_code = 403 },
  split(e) { e.request.uri = '/changed'; e.response.headers['x-stamp'] = 'a\r\nSet-Cookie: b' },
  stranger(e) { e.request.uri = '/changed'; e.origin.id = 7 },
  frame(e) { e.request.headers['transfer-encoding'] = 'chunked' },
  crash(e) { e.request.uri = '/changed'; throw new Error('in my own words') },
  mark(e) { e.response.headers['x-seen'] = e.response.response_code + ' ' + (e.response.headers['x-stamp'] ?? e.request.uri) },
  replace(e) { e.response.response_code = 202; e.response.body = 'replaced '.repeat(200) },
  empty(e) { e.response.response_code = 204 },
  harden(e) { e.response.set_cookie_headers = e.response.set_cookie_headers.map(c => c + '; Secure'); delete e.response.headers.server },
};
async function handler(e) {
  moves[e.request.headers[e.hook_point === 0 ? 'x-do' : 'x-then']]?.(e);
  return e;
}`

// teamScript is written for Front Door.
const teamScript = `
function handler(e) {
  if (!e.request.headers['x-team']) e.response.response_code = 401;
  else e.request.uri = '/teams' + e.request.uri;
  return e;
}`

const labTenant = `
name: lab
domains: lab.test
origin_groups:
  default: {origins: [{url: %q}, {url: %q, priority: 2}]}
  pages: {origins: %q}
  grpc: {origins: "h2c://%s"}
  ailing: {origins: [{url: %[1]q}, {url: %[5]q, priority: 2}]}
  dead: {origins: %[5]q}
actions:
  lab: {file: lab.js, hooks: [request, response], timeout: 200ms}
  strict: {file: lab.js, hooks: [request, response], timeout: 200ms, on_error: fail}
  team:
    file: team.js
    timeout: 200ms
    versions: {name: next, header: X-Canary, value: "1", code: "function handler(e) { e.request.uri = '/' + e.context.action_version; return e }"}
routes:
  - {rule_sets: lab}
  - {paths: /app/*, origin_path: /v2, rule_sets: lab}
  - {paths: /cached/*, cache: true, rule_sets: lab}
  - {paths: /ailing/*, cache: true, origin_group: ailing, rule_sets: lab}
  - {paths: /pages/*, origin_group: pages, cache: true, compress: true, rule_sets: lab}
  - {paths: /gated/*, origin_group: pages, waf: {managed: {responses: true}}, rule_sets: lab}
  - {paths: /grpc.testing.TestService/*, origin_group: grpc, rule_sets: lab}
  - {paths: /dead, origin_group: dead, rule_sets: lab}
  - {paths: /strict, rule_sets: strict}
  - {paths: /team/*, rule_sets: [team, lab]}
  - {paths: /team/own, respond: {body: own}, rule_sets: [team, lab]}
rule_sets:
  lab:
    - then: [{action: lab}, {request_header: {set: X-Ruled, value: "yes"}}, {response_header: {append: X-Seen, value: "."}}]
    - {when: {field: path, begins_with: /app/old/}, then: [{rewrite: {source: /old/, destination: /new/}}, {action: lab}]}
  strict: {then: {action: strict}}
  team: {then: {action: team}}
error_pages: {status: 403, body: "no {url_path}"}
---
name: loop
domains: loop.test
actions: {loop: {timeout: 1ms, code: "function handler(e) { while (e.request.headers['x-loop']); return e }"}}
routes: {respond: {body: served}, rule_sets: loop}
rule_sets: {loop: {then: {action: loop}}}
`

// labPages answers by the last part of the path.
func labPages(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	switch filepath.Base(r.URL.Path) {
	case "stored":
		w.Header().Set("Cache-Control", "max-age=600")
		w.Header().Set("ETag", `"one"`)
		_, _ = io.WriteString(w, strings.Repeat("stored ", 1<<15))
	case "cookies":
		w.Header().Set("Server", "secret")
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
	case "endless":
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	case "leak":
		_, _ = io.WriteString(w, leak)
	case "socket":
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nhello")
		_ = conn.Close()
	}
}

// lab is a node that serves labTenant.
type lab struct {
	*edge
	first, second *witness
	log           string
}

// ask sends a GET with these header lines, on a new connection.
func (l lab) ask(t *testing.T, target string, lines ...string) reply {
	t.Helper()
	return rawDial(t, l.HTTP).ask(strings.Join(append([]string{"lab.test"}, lines...), "\r\n"), target)
}

func TestActionContract(t *testing.T) {
	t.Parallel()
	l := lab{first: newWitness(t, "first"), second: newWitness(t, "second"), log: filepath.Join(t.TempDir(), "access.log")}
	l.edge = newEdge(t, "--access-log", l.log, "--workers", "1")
	l.write("lab.js", labScript)
	l.write("team.js", teamScript)
	l.write("tenants.yaml", fmt.Sprintf(labTenant, l.first.URL, l.second.URL, startCleartext(t, labPages).URL, new(grpcMirror).listen(t), refusingOrigin(t)))
	l.start()
	t.Run("event", l.testEvent)
	t.Run("request", l.testRequest)
	t.Run("paths", l.testPaths)
	t.Run("answers", l.testAnswers)
	t.Run("cache", l.testCache)
	t.Run("response", l.testResponse)
	t.Run("streams", l.testStreams)
	t.Run("failures", l.testFailures)
	t.Run("breaker", l.testBreaker)
	t.Run("explain", func(t *testing.T) {
		text, _ := l.cli("explain", "http://lab.test/team/x", "-H", "X-Canary: 1")
		holds(t, text, "action team: version next, on the request, on_error continue", "GET /team/x", "Actions are not run here")
	})
}

func (l lab) testEvent(t *testing.T) {
	r := l.ask(t, "/app/x/../old/%61?q=1", "X-Do: show", "Cookie: a=1", "COOKIE: b=2", "X-Forwarded-For: 203.0.113.9", "X-Edge-Id: mine",
		"X-Latin: caf\xe9", "User-Agent: iPhone")
	same(t, "the type", r.Header.Get("Content-Type"), "text/plain; charset=utf-8")
	holds(t, r.Text, `"uri":"/app/new/%61"`, `"query_string":"q=1"`, `"host":"lab.test"`, `"cookie":"a=1; b=2"`, `"x-ruled":"yes"`, `"x-latin":"café"`,
		`"is_mobile":"1"`, `"request_scheme":"http"`, `"normal_path":"/app/old/a"`, `"action":"lab"`, `"request_id":"`+r.Header.Get("X-Request-Id"),
		`{"id":1,"name":"`+strings.TrimPrefix(l.second.URL, "http://")+`","weight":50,"priority":2,"is_healthy":true}`)
	if strings.Contains(r.Text, "203.0.113.9") || strings.Contains(r.Text, "edge-id") {
		t.Errorf("the script saw a client's claims: %s", r.Text)
	}
}

func (l lab) testRequest(t *testing.T) {
	seen := sighted(t, l.ask(t, "/a?b=1", "X-Do: edit", "X-Changed: one", "X-Changed: two", "X-Gone: 1", "X_User: admin", "X-Kept: 1", "X-Kept: 2"))
	h := seen.Header
	same(t, "the target", seen.Host+seen.Target, "chosen.test/a/%C3%A9%20x?b=2")
	same(t, "the headers", fmt.Sprint(h["X-Added"], h["X-Changed"], h["X-Gone"], h["X-User"], h["X_user"], len(h["X-Kept"]), h["Content-Length"]),
		"[new] [one, two!] [] [guest] [] 2 [0]")
	seen = sighted(t, l.ask(t, "/", "X-Do: unvia"))
	same(t, "what outlives a script that drops all", fmt.Sprint(seen.Host, seen.Header["Via"], seen.Header["Cdn-Loop"]), "lab.test[] [bulkhead]")
	same(t, "the usual origin", seen.Origin, "first")
	same(t, "the chosen origin", sighted(t, l.ask(t, "/", "X-Do: second")).Origin, "second")
	same(t, "the default version", sighted(t, l.ask(t, "/team/a", "X-Team: red", "X-Canary: 2")).Target, "/teams/team/a")
	same(t, "the canary, and the next action", sighted(t, l.ask(t, "/team/a", "X-Canary: 1", "X-Do: prefix")).Target, "/teams/next")

	var script float64
	line := awaitLogged(t, l.log, l.ask(t, "/", "X-Do: dawdle"))
	_, err := fmt.Sscanf(line["actions"].(string), "lab/default request ok %gms", &script)
	if err != nil || script+line["first_byte_ms"].(float64) > line["duration_ms"].(float64) {
		t.Errorf("the script's time counts as the origin's: %v", line)
	}
}

func (l lab) testPaths(t *testing.T) {
	for _, c := range []struct{ target, do, part, want string }{
		{"/a/./b?", "", "", "/a/./b?"},
		{"/../secret", "prefix", "", "/teams/secret"},
		{"/app/a", "suffix", "b", "/v2/a/b"},
		{"/app/old/a", "suffix", "b", "/v2/new/a/b"},
		{"/app/a", "prefix", "", "/v2/teams/app/a"},
		{"/app/a", "suffix", "../../secret", ""},
		{"/a", "suffix", "%2e%2e%2fsecret", ""},
		{"/a/..%2Fb", "", "", ""},
	} {
		if r := l.ask(t, c.target, "X-Do: "+c.do, "X-Part: "+c.part); c.want == "" {
			checkEdgeError(t, r, 400, "http_request_error")
		} else {
			same(t, "what became of "+c.target, sighted(t, r).Target, c.want)
		}
	}
	checkEdgeError(t, l.ask(t, "/"+strings.Repeat("a", 32<<10-2), "X-Do: prefix"), 414, "http_request_error")
}

func (l lab) testAnswers(t *testing.T) {
	r := l.ask(t, "/", "X-Do: redirect", "X-Then: mark")
	same(t, "a redirect", fmt.Sprint(r.StatusCode, r.Header["Location"], r.Header["X-Seen"]), "302 [/there] [302 /.]")
	r = l.ask(t, "/a", "X-Do: deny")
	same(t, "a refusal", fmt.Sprint(r.StatusCode, r.Text), "403no a")
	same(t, "a guarded respond", l.ask(t, "/team/own").StatusCode, 401)
	r = l.ask(t, "/team/own", "X-Team: red", "X-Do: stamp", "X-Who: me")
	same(t, "the respond", fmt.Sprint(r.Text, r.Header["X-Stamp"], r.Header["Set-Cookie"]), "own[me] [who=me]")

	conn := rawDial(t, l.HTTP)
	for _, line := range []string{"X-Do: show", "X-Then: replace"} {
		conn.send("HEAD / HTTP/1.1\r\nHost: lab.test\r\n" + line + "\r\n\r\n")
		if length := conn.response("HEAD").ContentLength; length < 100 {
			t.Errorf("with %s, a HEAD has the length %d", line, length)
		}
	}
	same(t, "the request after them", conn.ask("lab.test", "/team/own").StatusCode, 401)
}

// hit asks until the cache answers.
func (l lab) hit(t *testing.T, target string, lines ...string) (r reply) {
	t.Helper()
	testkit.Eventually(t, target+" is a hit", func() bool {
		r = l.ask(t, target, lines...)
		return strings.Contains(r.Header.Get("Cache-Status"), "hit")
	})
	return r
}

func (l lab) testCache(t *testing.T) {
	const target = "/cached/a?cache=max-age=600"
	r := l.hit(t, target, "X-Do: stamp", "X-Who: one")
	same(t, "the headers of a hit", fmt.Sprint(r.Header["X-Stamp"], r.Header["Set-Cookie"]), "[one] [who=one]")
	r = l.hit(t, target)
	same(t, "another client's", fmt.Sprint(sighted(t, r).Origin, r.Header["X-Stamp"], r.Header["Set-Cookie"]), "first[] []")
	same(t, "a chosen origin's copy", sighted(t, l.hit(t, target, "X-Do: second")).Origin, "second")
	same(t, "a changed path's", sighted(t, l.hit(t, target, "X-Do: prefix")).Target, "/teams"+target)
	if text, status := l.cli("purge", "lab", "/cached/a"); status != 0 {
		t.Fatal(text)
	}
	holds(t, l.ask(t, target, "X-Do: prefix").Header.Get("Cache-Status"), "miss")

	r = l.ask(t, "/ailing/a?cache=max-age=600", "X-Do: second")
	if status := r.Header.Get("Cache-Status"); sighted(t, r).Origin != "first" || strings.Contains(status, "stored") {
		t.Errorf("where the chosen origin is down, got %s: %s", status, r.Text)
	}
}

func (l lab) testResponse(t *testing.T) {
	r := l.hit(t, "/pages/stored", "X-Do: stamp", "X-Who: me", "X-Then: mark")
	same(t, "a hit, then a rule", fmt.Sprint(r.Header["X-Seen"], len(r.Text)), fmt.Sprint("[200 me.] ", 7<<15))
	r = l.hit(t, "/pages/stored", "X-Then: replace", "Accept-Encoding: gzip")
	plain, err := gzip.NewReader(strings.NewReader(r.Text))
	testkit.Check(t, err)
	text, _ := io.ReadAll(plain)
	same(t, "a new body", fmt.Sprint(r.StatusCode, r.Header["Etag"], len(text)), "202 [] 1800")
	r = l.hit(t, "/pages/stored")
	same(t, "the stored response", fmt.Sprint(r.StatusCode, r.Header["X-Seen"], r.Header["Etag"], len(r.Text)), fmt.Sprint(`200 [.] ["one"] `, 7<<15))
	r = l.ask(t, "/pages/cookies", "X-Then: harden")
	same(t, "the cookies", fmt.Sprint(r.Header["Set-Cookie"], r.Header["Server"]), "[a=1; Secure b=2; Secure] []")
	r = l.ask(t, "/dead", "X-Do: stamp", "X-Who: me", "X-Then: mark")
	same(t, "the edge's error", fmt.Sprint(r.StatusCode, r.Header["X-Seen"], r.Header["Set-Cookie"]), "502 [502 me.] [who=me]")
	r = l.ask(t, "/gated/leak", "X-Then: mark")
	same(t, "what the firewall withholds", fmt.Sprint(r.StatusCode, r.Header["X-Seen"]), "403 [403 /gated/leak.]")
}

func (l lab) testStreams(t *testing.T) {
	conn := rawDial(t, l.HTTP)
	for _, target := range []string{"/pages/endless", "/gated/endless", "/"} {
		same(t, "a body in place of "+target, len(conn.ask("lab.test\r\nX-Then: replace", target).Text), 1800)
	}
	same(t, "no body in place of one", conn.ask("lab.test\r\nX-Then: empty", "/pages/endless").StatusCode, 204)
	conn.send("GET /pages/socket HTTP/1.1\r\nHost: lab.test\r\nX-Then: mark\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	holds(t, conn.head(), " 101 ", "101 /pages/socket.\r\n")
	conn.expect("hello")

	for then, want := range map[string]string{"mark": "first\n", "replace": strings.Repeat("replaced ", 200)} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://lab.test/pages/endless", nil)
		request.Header.Set("X-Then", then)
		response, err := l.client(true).Do(request)
		testkit.Check(t, err)
		line, _ := bufio.NewReader(response.Body).ReadString('\n')
		same(t, "the start of a stream", response.Proto+line, "HTTP/2.0"+want)
		_ = response.Body.Close()
	}

	channel, err := grpc.NewClient("passthrough:///"+l.HTTPS, grpc.WithNoProxy(), grpc.WithAuthority("lab.test"),
		grpc.WithTransportCredentials(credentials.NewTLS(l.tlsConfig("lab.test"))))
	testkit.Check(t, err)
	defer channel.Close()
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	stream, err := interop.NewTestServiceClient(channel).FullDuplexCall(ctx)
	testkit.Check(t, err)
	testkit.Check(t, stream.Send(&interop.StreamingOutputCallRequest{Payload: &interop.Payload{Body: []byte("one")}}))
	echo, err := stream.Recv()
	same(t, "a gRPC message", fmt.Sprint(string(echo.GetPayload().GetBody()), err), "one<nil>")
}

func (l lab) testFailures(t *testing.T) {
	for do, outcome := range map[string]string{"split": "bad_result", "stranger": "bad_result", "frame": "bad_result", "crash": "threw"} {
		r := l.ask(t, "/kept", "X-Do: "+do)
		same(t, "the request after "+do, fmt.Sprint(sighted(t, r).Target, r.Header["X-Stamp"], r.Header["Set-Cookie"]), "/kept[] []")
		holds(t, fmt.Sprint(awaitLogged(t, l.log, r)["actions"]), "lab/default request "+outcome, ",lab/default response ok")
	}
	same(t, "the count of bad results", l.scrape()["bulkhead_action_runs_total{result=bad_result}"], 3)
	before := l.first.Requests.Load()
	for _, line := range []string{"X-Do: crash", "X-Then: crash"} {
		r := l.ask(t, "/strict", line)
		if checkEdgeError(t, r, 503, "proxy_internal_error"); strings.Contains(fmt.Sprint(r.Header, r.Text), "own words") {
			t.Errorf("a client read a script's error: %v %s", r.Header, r.Text)
		}
	}
	same(t, "the requests that reached the origin", l.first.Requests.Load()-before, 1)
	testkit.Eventually(t, "the failures are recent errors", func() bool {
		text := l.api("GET", "/v1/tenants/lab/errors", "").Text
		return strings.Contains(text, "the request went on without it") && strings.Contains(text, "action strict, version default: threw at the response hook")
	})
}

func (l lab) testBreaker(t *testing.T) {
	conn := rawDial(t, l.HTTP)
	testkit.Eventually(t, "the action is switched off", func() bool {
		for range 5 {
			same(t, "the answer", conn.ask("loop.test\r\nX-Loop: 1", "/").Text, "served")
		}
		return strings.Contains(fmt.Sprint(awaitLogged(t, l.log, conn.ask("loop.test\r\nX-Loop: 1", "/"))["actions"]), "switched_off")
	})
}
