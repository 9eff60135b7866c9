package cli

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"
)

const triedTenant = `domains: shop.localhost
origin_groups:
  pages: {origins: [http://10.0.0.1]}
  api: {origins: ["https://a.internal", {url: "http://b.internal:8080", weight: 7}]}
routes:
  - {paths: ["/*"], origin_group: pages}
  - {name: api, paths: ["/api/*"], origin_group: api}
kv: {greeting: hello}
secrets: {key: from the file}
actions:
  pick:
    file: pick.js
    hooks: [request, response]
    versions: [{name: canary, header: X-Canary, value: "1", file: throws.js}]
  inline:
    code: |
      function handler(event) {
        null.x;
      }
`

func handlerOf(body string) string { return "function handler(e) {\n" + body + "\nreturn e;\n}\n" }

func inScriptsFolder(t *testing.T) {
	withSandbox(t)
	inFolder(t, map[string]string{
		"shop.yaml": triedTenant,
		"pick.js": handlerOf(`e.response.headers["x-" + e.hook_point] = kv.get("greeting") + " " + e.context.route;
			e.origin.id = e.origin_data.length - 1; console.log(e.origin_data.map(o => o.name + "*" + o.weight).join());`),
		"throws.js": "\uFEFF" + strings.ReplaceAll(handlerOf(`console.warn("before");`+"\n  e.no.such;"), "\n", "\r\n"),
		"edits.js": handlerOf(`e.request.uri = "/" + e.context.country_code + e.request.uri; e.request.headers["x-id"] = crypto.randomUUID().length + e.context.now;
			delete e.request.headers["x-team"]; e.response.set_cookie_headers.push("a=1");`),
		"answers.js": handlerOf(`e.response.response_code = 302; e.response.headers.location = "/new"; e.response.body = "moved\n\x1b[2J";`),
		"tells.js":   handlerOf(`const key = secrets.get("key"); console.log("\x1b[2J", key); e.request.headers.key = key; if (e.request.uri == "/throw") throw Error(key);`),
		"climbs.js":  handlerOf(`e.request.uri = "/public/../private";`),
		"splits.js":  handlerOf(`e.request.headers.a = "1\r\nb: 2";`),
		"loops.js":   handlerOf(`for (;;);`),
		"syntax.js":  handlerOf(`let = = 1;`),
		"key.txt":    "swordfish\r\n",
		"empty.js":   "\n",
		"huge.js":    strings.Repeat(";", 300<<10),
	})
}

func try(t *testing.T, status int, line string) outcome {
	t.Helper()
	return invoke(t, status, append([]string{"action", "test", "--timeout=200ms"}, strings.Fields(line)...)...)
}

func TestActionTestShowsWhatHappens(t *testing.T) {
	inScriptsFolder(t)
	t.Setenv("BULKHEAD_SECRET", "for signing")
	for line, want := range map[string][]string{
		"edits.js --url shop.example.com/cart?x=1 --country de -H X-Team:red --context now=Z": {
			"GET https://shop.example.com/cart?x=1", "Changes GET /DE/cart?x=1 + x-id: 36Z - x-team: red On response + set-cookie: a=1",
		},
		"answers.js": {"answers 302 Found", "+ location: /new", `Body moved \x1b[2J`},
		"climbs.js":  {"the edge answers 400"},
		"answers.js --status 404 --response-header ETag:x": {"Response 404 Not Found", "Changes status 302 Found", "- etag: x"},
		"shop.yaml --action pick --url /api/x --kv greeting=hi": {
			"version default", "https://shop.localhost/api/x", "a.internal*50,b.internal:8080*7", "Origin b.internal:8080 (id 1)",
			"On response + x-0: hi api", "Response 200 OK", "Changes + x-3: hi api",
		},
		". --action pick --hook request --origin x,https://y:443 -H X-Canary:1 --action-version default": {"Origin y (id 1)", "hello /*"},
	} {
		got := try(t, 0, line).prints(want...)
		if runtime.GOOS == "linux" {
			got.prints("confined by seccomp")
		}
	}
}

func TestActionTestLocatesFailures(t *testing.T) {
	inScriptsFolder(t)
	try(t, 1, "throws.js").prints("Log warn: before", "failed (threw)").warns("throws.js:3:", "TypeError")
	try(t, 1, "syntax.js").prints("failed (syntax)").warns("syntax.js:2:")
	try(t, 1, "splits.js").prints("failed (bad_result)").warns("splits.js: ")
	try(t, 1, "loops.js --timeout 2ms").prints("failed (timed_out)")
	try(t, 1, "shop.yaml --action pick -H X-Canary:1").prints("version canary").warns("throws.js:3:")
	try(t, 1, "shop.yaml --action inline").warns("shop.yaml:18:")
}

func TestActionTestHidesSecrets(t *testing.T) {
	inScriptsFolder(t)
	for line, status := range map[string]int{"": 0, "--json": 0, "--url /throw": 1, "--url /throw --json": 1} {
		got := try(t, status, "tells.js --secret key=@key.txt "+line).prints("[secret]")
		if all := got.out + got.err; strings.Contains(all, "swordfish") || strings.Contains(all, "\x1b") {
			t.Errorf("%s: %q", line, all)
		}
	}
}

func TestActionTestAsJSON(t *testing.T) {
	inScriptsFolder(t)
	var report trialReport
	if err := json.Unmarshal([]byte(try(t, 0, "answers.js --json").out), &report); err != nil || len(report.Runs) != 1 {
		t.Fatalf("%+v, %v", report, err)
	}
	run := report.Runs[0]
	if !report.OK || run.Outcome != "answers" || run.Event.Response.Headers["location"] != "/new" || len(report.Defences) == 0 {
		t.Errorf("%+v", report)
	}
}

func TestActionTestRefusesBadInput(t *testing.T) {
	inScriptsFolder(t)
	for line, want := range map[string]string{
		"absent.js":                                  "absent.js does not exist",
		"empty.js":                                   "empty.js is empty",
		"huge.js":                                    "may have 256KiB",
		"edits.js --url ftp://x":                     "use http or https",
		"edits.js --url /%zz":                        "is not a URL",
		"edits.js -X G/T":                            "is not a method",
		"edits.js -H token":                          "--header number 1 is not a header",
		"edits.js --country Germany":                 "two letters",
		"edits.js --client-ip here":                  "not an IP address",
		"edits.js --context now":                     "is not NAME=VALUE",
		"edits.js --secret hunter2":                  "--secret number 1 has no value",
		"edits.js --kv a=@absent":                    "does not exist",
		"edits.js --timeout 1s":                      "1ms to 200ms",
		"edits.js --status 99":                       "use 200 to 599",
		"edits.js --status 404 --hook request":       "add --hook response",
		"edits.js --action-version next":             "has no versions",
		"shop.yaml":                                  "choose one with --action: inline, pick",
		"shop.yaml --action pock":                    "it has inline, pick",
		"shop.yaml --action pick --action-version x": "it has default, canary",
	} {
		try(t, 1, line).warns(want)
	}
}

func TestActionTypes(t *testing.T) { invoke(t, 0, "action", "types").prints("set_cookie_headers") }
