package e2e

import (
	"net/http"
	"strings"
)

const blogTenant = `name: blog
domains: blog.localhost
secrets:
  pin: "4711"
  token: a-secret-that-is-long-enough
actions:
  show: {code: "function handler(e) { e.response.response_code = 200; e.response.body = secrets.get('pin') + secrets.get('token') + kv.get('edition'); return e }"}
kv: {edition: one}
rule_sets: {site: [{then: [{action: show}]}]}
routes:
  - rule_sets: site
    respond: {body: unused}
`

const (
	blogSecrets = "4711a-secret-that-is-long-enough"
	blogEditor  = "/console/tenants/blog/edit"
	editorText  = `document.getElementById('text').value`
)

// review puts text in the editor, asks for the verdict, and waits for one that says something.
func (b *tab) review(text, verdict string) {
	b.t.Helper()
	b.fill("#text", text)
	b.click("#review")
	b.awaitText(`#verdict[aria-busy="false"]`, verdict)
}

// rewrite is review of the editor's text with one replacement.
func (b *tab) rewrite(old, replacement, verdict string) {
	b.t.Helper()
	b.review(strings.Replace(b.eval(editorText), old, replacement, 1), verdict)
}

func createAndEditTenant(e *edge, b *tab) {
	b.open("/console/tenants")
	b.submit("main .primary")
	b.rewrite("name: example", "name: books", `there is already a tenant "books"`)
	b.review("name: blog\ndomains:\n  - {host: blog.localhost, cert: blog.pem}\n", "opens no files")
	b.review("name: blog\ndomains: [blog.localhost, shop.localhost]\nroutes: {respond: {body: x}}\n", `Line 2 shop.localhost belongs to tenant "shop"`)
	b.until(editorText + `.slice(document.activeElement.selectionStart).startsWith('shop.localhost]')`)
	b.review(blogTenant, "What this creates")
	b.submit("#apply")
	b.awaitText("#version h2", "Live")
	e.says("blog.localhost", blogSecrets+"one")

	b.open(blogEditor)
	text := b.eval(editorText)
	if strings.Contains(text, "4711") || strings.Contains(text, "long-enough") {
		b.t.Errorf("the editor shows a secret:\n%s", text)
	}
	b.review(text, "No difference")
	b.rewrite("name: blog", "name: shop", "a name cannot be changed")
	// An error shows beside its line with no button pressed.
	b.fill("#text", strings.Replace(text, "    respond:", "    compres: true\n    max_body: huge\n    respond:", 1))
	b.awaitText(".marks", `did you mean "compress"`)
	b.awaitText("#verdict", "2 errors")
	b.shot("editor-errors")
	b.review(strings.Replace(text, "edition: one", "edition: two", 1), "edition: two")
	b.shot("editor-difference")
	b.submit("#apply")
	b.awaitText("#changed del", "edition: one")
	e.comesToSay("blog.localhost", blogSecrets+"two")

	// Only the taster finds this, and the text is still to be had afterwards.
	b.open(blogEditor)
	b.rewrite("return e", "return e e", "return e e")
	b.submit("#apply")
	b.awaitText("#version h2", "Rejected")
	b.shot("version-rejected")
	b.submit("#version .primary")
	b.rewrite("return e e", "return e", "No difference")
	// Leaving with an edited text would ask first.
	b.fill("#text", b.eval(`document.getElementById('text').defaultValue`))
}

func meetAnotherEditor(e *edge, b *tab) {
	b.open(blogEditor)
	b.rewrite("edition: two", "edition: three", "edition: three")
	e.api(http.MethodPut, "/v1/tenants/blog/domains/www.blog.localhost", "")
	b.click("#apply")
	b.awaitText("#conflict ins", "www.blog.localhost")
	b.shot("editor-conflict")
	b.click("[name=merge]")
	b.awaitText("#verdict", "What this changes")
	b.submit("#apply")
	e.comesToSay("www.blog.localhost", blogSecrets+"three")
}

func rollTenantBack(e *edge, b *tab) {
	b.allow("status of 409")
	b.open("/console/tenants/blog/history/1")
	b.awaitText("#undone del", "www.blog.localhost")
	b.shot("version")
	b.open("/console/tenants/blog/history")
	b.awaitText("#version-5", "Live")
	b.shot("history")
	b.submit("#version-1 button")
	b.awaitText("#version", "rollback to version 1")
	e.comesToSay("blog.localhost", blogSecrets+"one")

	b.open("/console/tenants/blog/history")
	b.click("#live")
	e.api(http.MethodDelete, "/v1/tenants/blog", "")
	b.submit("#version-2 button")
	b.awaitText("main", "nothing was rolled back")
	b.open("/console/tenants/blog/history")
	b.awaitText("h1", "Deleted")
	b.submit("#version-2 button")
	e.comesToSay("blog.localhost", blogSecrets+"two")
}

func outliveTheSession(e *edge, b *tab) {
	b.allow("status of 401")
	b.allow("status of 403")
	b.open("/console/templates/app/edit")
	b.review("routes: {respond: {body: from the template}}\n", "to each of its tenants")
	b.eval(`fetch('/console/sign-out', {method: 'POST', body: new URLSearchParams({csrf: document.querySelector('[name=csrf]').value})}).then(() => '')`)
	b.click("#apply")
	b.awaitText("#verdict", "Your session has ended")
	b.eval(`fetch('/console/sign-in', {method: 'POST', body: new URLSearchParams({token: '` + operatorToken + `'})}).then(() => '')`)
	b.click("#review")
	b.awaitText("#verdict", "from the template")
	b.submit("#apply")
	e.comesToSay("c54.saas.example", "from the template")
	b.open("/console/templates/app")
	b.shot("template")
}
