package library_test

import (
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/sandbox"
	"github.com/bulkhead/bulkhead/internal/sandbox/pool"
	"github.com/bulkhead/bulkhead/internal/sandbox/sandboxtest"
)

// scripts runs JavaScript in a real sandbox.
type scripts struct {
	*testing.T
	pool *pool.Pool
	data sandbox.Data
}

func newScripts(t *testing.T) *scripts {
	t.Parallel()
	s := &scripts{T: t, pool: pool.New(pool.Options{Program: sandboxtest.Program(t)})}
	t.Cleanup(s.pool.Close)
	return s
}

// run runs statements as the body of a handler, whose event is e.
func (s *scripts) run(statements string) sandbox.Outcome {
	s.Helper()
	script := &sandbox.Script{Name: "test.js", Source: "function handler(e) {\n" + statements + "\nreturn e }"}
	outcome := s.pool.Run(sandbox.Job{
		Program: &sandbox.Program{
			Owner: sandbox.Owner{Tenant: "test"}, Timeout: sandbox.MaxTimeout,
			Script: script, ScriptDigest: script.Digest(), Data: &s.data, DataDigest: s.data.Digest(),
		},
		Event:    &sandbox.Event{Method: "GET", URI: "/", Origin: sandbox.NoOrigin},
		Deadline: time.Now().Add(time.Minute),
	})
	if outcome.Failure != nil {
		s.Fatalf("%s\nfailed (%v): %v", statements, outcome.Failure.Cause, outcome.Failure)
	}
	return outcome
}

// expect takes lines of "EXPRESSION ⇒ VALUE". The value is the expression's as a string,
// or the start of "throws " and its error.
func (s *scripts) expect(lines string) {
	s.Helper()
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		expression, want, _ := strings.Cut(strings.TrimSpace(line), " ⇒ ")
		got := s.run("let x; try { e.response.body = String((" + expression + ")) } catch (error) { e.response.body = 'throws ' + error }").Event.Body
		if thrown := strings.HasPrefix(want, "throws ") && strings.HasPrefix(got, want); !thrown && got != want {
			s.Errorf("%s\n got %s\nwant %s", expression, got, want)
		}
	}
}

func TestURL(t *testing.T) {
	newScripts(t).expect(`
		x = new URL("HTTPS://u:p@Example.com:8443/a/../b c?q=1#f"), [x, x.origin, x.protocol, x.username, x.password] ⇒ https://u:p@example.com:8443/b%20c?q=1#f,https://example.com:8443,https:,u,p
		x = new URL("https://a:1/b?q#f"), [x.host, x.hostname, x.port, x.pathname, x.search, x.hash] ⇒ a:1,a,1,/b,?q,#f
		x = new URL("http://a/?#"), [x, x.search, x.hash] ⇒ http://a/?#,,
		JSON.stringify([new URL("../c", new URL("http://a/b/d/e"))]) ⇒ ["http://a/b/c"]
		new URL("/a") ⇒ throws TypeError: Invalid URL; a path needs a base
		[URL.canParse("/a"), URL.canParse("/a", "http://b"), URL.canParse("http://a", "b"), URL.parse("::") === null, URL.parse("a:b")] ⇒ false,true,false,true,a:b
		URL.parse("http://a/" + "b".repeat(1 << 20)) ⇒ null
		new URL("http://a/\ud800\0b") ⇒ http://a/%EF%BF%BD%00b
		x = new URL("http://a:443/"), x.protocol = "https", x.pathname = "/b?", x.hash = "c", x.port = "bad", x ⇒ https://a/b%3F#c
		x = new URL("http://a/"), x.href = "bad" ⇒ throws TypeError: Invalid URL
		x = new URL("http://a/?b=1"), x.searchParams.append("c", "d e"), [x.search, x.searchParams === x.searchParams] ⇒ ?b=1&c=d+e,true
		x = new URL("http://a/?b=1#f"), x.searchParams.delete("b"), x ⇒ http://a/#f
		x = new URL("http://a/?b=1"), x.searchParams.set("b", "2"), x.pathname = "c", x ⇒ http://a/c?b=2
		x = new URL("http://a/?b=1"), x.searchParams.set("b", "2"), x.search = "c=3", x.searchParams.append("d", "4"), x ⇒ http://a/?c=3&d=4
		x = new URL("http://a/?b=1"), x.searchParams.set("b", "2"), x.href = "http://c/?d", [x, x.searchParams] ⇒ http://c/?d,d=
		x = new URL("http://a/?b=%20~"), x.searchParams.get("b"), x ⇒ http://a/?b=%20~
		new URL("http://a/??b").searchParams.has("?b") ⇒ true
		new (class extends URL { short() { return this.host } })("http://a/").short() ⇒ a`)
}

func TestURLSearchParams(t *testing.T) {
	newScripts(t).expect(`
		JSON.stringify([...new URLSearchParams("?a=1&&b&=c&d=e=f&g+h=%C3%BC%2B&%zz=%ff%")]) ⇒ [["a","1"],["b",""],["","c"],["d","e=f"],["g h","ü+"],["%zz","�%"]]
		new URLSearchParams({a: "*-._~ +%20ü&=\0", b: 2}) ⇒ a=*-._%7E+%2B%2520%C3%BC%26%3D%00&b=2
		[new URLSearchParams([["a", 1]]), new URLSearchParams(new Map([["b", 2]])), new URLSearchParams(new URLSearchParams("c=3"))] ⇒ a=1,b=2,c=3
		[new URLSearchParams("&").size, new URLSearchParams().size, new URLSearchParams().get("a") === null] ⇒ 0,0,true
		new URLSearchParams("a&".repeat(100001)) ⇒ throws TypeError: a query may have 100000 parameters
		new URLSearchParams(["ab"]) ⇒ throws TypeError: each entry
		x = new URLSearchParams("a=1&b=&a=3"), JSON.stringify([x.size, x.get("a"), x.get("c"), x.getAll("a"), x.has("b"), x.has("a", 3), x.has("a", 2)]) ⇒ [3,"1",null,["1","3"],true,true,false]
		x = new URLSearchParams("a=1&b=2&a=3"), x.set("a", 4), x.set("c", 5), x ⇒ a=4&b=2&c=5
		x = new URLSearchParams("a=1&b=2&a=3"), x.delete("a", "3"), x.delete("b"), x ⇒ a=1
		x = new URLSearchParams("b=2&a=9&B=0&a=1"), x.sort(), x ⇒ B=0&a=9&a=1&b=2
		x = new URLSearchParams("a=1&b=2"), [[...x.keys()], [...x.values()], Object.fromEntries(x).b].join(" ") ⇒ a,b 1,2 2
		x = [], new URLSearchParams("a=1&b=2").forEach((value, name) => x.push(name + value)), x ⇒ a1,b2
		x = new URLSearchParams("a=1"), [...x][0][1] = "changed", x ⇒ a=1`)
}

func TestTextAndBytes(t *testing.T) {
	newScripts(t).expect(`
		[btoa(""), btoa("a\0\xff"), btoa(12)] ⇒ ,YQD/,MTI=
		btoa("€") ⇒ throws InvalidCharacterError: btoa takes only Latin-1
		[atob(" YQD/\n") === "a\0\xff", atob("YQ"), atob("YQ=="), atob("") === ""] ⇒ true,a,a,true
		["YQ=", "Y", "YQD_", "YQ==YQ=="].filter((text) => { try { return atob(text), true } catch {} }).length ⇒ 0
		[new TextEncoder().encode("a\0€😀\ud800").toHex(), new TextEncoder().encode().length] ⇒ 6100e282acf09f9880efbfbd,0
		x = new Uint8Array(7), JSON.stringify(new TextEncoder().encodeInto("a€😀", x)) + x.toHex() ⇒ {"read":2,"written":4}61e282ac000000
		new TextDecoder().decode(Uint8Array.fromHex("efbbbf61e28241f09f98ffc080eda080")) ⇒ a�A�������
		new TextDecoder("UTF8", {ignoreBOM: true}).decode(Uint8Array.fromHex("efbbbf00").buffer).length ⇒ 2
		new TextDecoder().decode(Uint8Array.fromHex("616263").subarray(1, 2)) + new TextDecoder().decode() ⇒ b
		new TextDecoder("utf-8", {fatal: true}).decode(Uint8Array.of(0xe2)) ⇒ throws TypeError: the bytes are not valid UTF-8
		x = new TextDecoder(), [...Uint8Array.fromHex("efbbbff09f9880e2")].map((b) => x.decode(Uint8Array.of(b), {stream: true})).join("") + x.decode() ⇒ 😀�
		new TextDecoder("latin1") ⇒ throws RangeError
		new TextDecoder().decode("text") ⇒ throws TypeError
		new TextDecoder().decode(new Uint8Array(7 << 20)) ⇒ throws TypeError: this call is limited to 6 MiB
		Uint8Array.fromBase64("-_8", {alphabet: "base64url"}).toBase64() ⇒ +/8=`)
}

// The sums are those of RFC 1321, FIPS 180 and RFC 4231.
func TestCrypto(t *testing.T) {
	newScripts(t).expect(`
		["md5", "sha1", "SHA-256", "sha384", "sha512"].map((name) => crypto.createHash(name).update("abc").digest("hex").slice(0, 8)) ⇒ 90015098,a9993e36,ba7816bf,cb00753f,ddaf35a1
		x = crypto.createHash("sha1"), [x.digest("base64"), x.digest("base64url"), x.digest().length] ⇒ 2jmj7l5rSw0yVb/vlWAYkK/YBwk=,2jmj7l5rSw0yVb_vlWAYkK_YBwk,20
		crypto.createHash("md5").update("a").update("62", "hex").update(new DataView(Uint8Array.of(0, 99).buffer, 1)).digest("hex") ⇒ 900150983cd24fb0d6963f7d28e17f72
		x = Uint8Array.of(97, 98, 99), [crypto.createHash("md5").update(x), x.fill(0)][0].digest("hex") ⇒ 900150983cd24fb0d6963f7d28e17f72
		crypto.createHmac("sha256", "Jefe").update("what do ya want for nothing?").digest("hex").slice(0, 16) ⇒ 5bdcc146bf60754e
		crypto.createHmac("sha256", new Uint8Array(20).fill(11)).update("Hi There").digest("hex").slice(0, 16) ⇒ b0344c61d8db3853
		["", new Uint8Array()].map((key) => crypto.createHmac("md5", key).digest("hex").slice(0, 8)) ⇒ 74e6f729,74e6f729
		crypto.createHmac("sha256", secrets.get("none")) ⇒ throws TypeError: the key of an HMAC must be a string or bytes, not undefined
		crypto.createHash("sha3").digest() ⇒ throws TypeError: there is no hash "sha3"; use md5
		crypto.createHash("md5").digest("latin1") ⇒ throws TypeError: there is no encoding latin1
		[["a", Uint8Array.of(97)], ["a", "b"], ["a", "ab"], ["", undefined], [null, null]].map(([a, b]) => crypto.timingSafeEqual(a, b)) ⇒ true,false,false,false,false
		/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(crypto.randomUUID()) ⇒ true
		x = new BigUint64Array(3), crypto.getRandomValues(x.subarray(1, 2)), x.join().replace(/\d\d+/, "n") ⇒ 0,n,0
		crypto.getRandomValues(new Uint8Array(65536)).length ⇒ 65536
		crypto.getRandomValues(new Uint8Array(65537)) ⇒ throws TypeError: one call can give 65536
		crypto.getRandomValues(new Float64Array(1)) ⇒ throws TypeError: getRandomValues takes an array of integers`)
}

func TestEachRunHasItsOwnRandomValues(t *testing.T) {
	s := newScripts(t)
	for _, call := range []string{"crypto.randomUUID()", "crypto.getRandomValues(new Uint8Array(16)).toHex()"} {
		first, second := s.run("e.response.body = "+call), s.run("e.response.body = "+call)
		if first.Event.Body == second.Event.Body {
			t.Errorf("%s gave the same twice", call)
		}
	}
}

func TestData(t *testing.T) {
	s := newScripts(t)
	s.expect(`[kv.get("a"), kv.has("a"), kv.keys().length] ⇒ ,false,0`)
	s.data = sandbox.Data{
		KV:      []sandbox.Pair{{Name: "a", Value: ""}, {Name: "b.1", Value: `{"n": [1]}`}, {Name: "b.2", Value: "{"}, {Name: "ü", Value: "€"}},
		Secrets: []sandbox.Pair{{Name: "key", Value: "hidden"}},
	}
	s.expect(`
		[kv.get("a") === "", kv.has("a"), kv.get("ü"), kv.has("b"), secrets.get("key")] ⇒ true,true,€,false,hidden
		[kv.get("key"), kv.json("z"), kv.get(undefined), kv.get("__proto__"), secrets.get("a")].every((value) => value === undefined) ⇒ true
		[kv.keys(), kv.keys("b."), kv.keys("c"), kv.keys("üü")].join(" | ") + "." ⇒ a,b.1,b.2,ü | b.1,b.2 |  | .
		kv.json("b.1").n.push(2), kv.json("b.1").n ⇒ 1
		kv.json("b.2") ⇒ throws SyntaxError: the value of "b.2" in kv is not JSON`)
}
