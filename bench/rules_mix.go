//go:build linux

package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	ruleCount         = 25
	conditionsPerRule = 5
	// neverSent is in the value of each condition that fails.
	neverSent = "nonesuch"
)

// browserHeader is what a desktop browser sends for a page.
var browserHeader = []string{
	"User-Agent: Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
	"Accept-Language: en-GB,en;q=0.9,de;q=0.8",
	"Accept-Encoding: gzip, deflate, br, zstd",
	"Referer: https://www.example.com/winter/sale",
	"Sec-Fetch-Dest: document",
	"Sec-Fetch-Mode: navigate",
	"Sec-Fetch-Site: same-origin",
	"Sec-Ch-Ua-Mobile: ?0",
	"Cookie: session=7f3a9c0e51b24d68a1c5; theme=dark; beta=1; consent=analytics",
}

func ruledTarget(route string) string {
	return "/" + route + "/products/jackets/Parka-2041.html?utm_source=news&colour=blue&page=2"
}

// Conditions that the request meets, and that it does not. They are dealt out in turn, and
// each # becomes the rule's number, so that rules differ as a site's do. What is between
// angle brackets is there only where all conditions are to differ.
var (
	holding = []string{
		`field: method, equals: [<M#, >GET, HEAD]`,
		`field: path, begins_with: [/item#/, /ROUTE/products/]`,
		`field: host, ends_with: [localhost, .shop#.example]`,
		`field: header, name: Accept, contains: [text/html<, text/x#>]`,
		`field: file_extension, equals: [php#, html]`,
		`field: cookie, name: beta, equals: ["1"<, v#>]`,
		`field: client_ip, in_cidr: [10.#.0.0/16, 127.0.0.0/8, "2001:db8::/32"]`,
		`field: path, contains: [/jackets/parka<, /coat#>], transform: lowercase`,
		`field: query_param, name: colour, equals: [red#, blue]`,
		`field: server_port, equals: [1<#>], not: true`,
		`field: header, name: X-Debug<#>, exists: false`,
		`field: path, regex: "^/[a-z]+/products/([a-z]+|v#)/"`,
		`field: header, name: Accept-Language, begins_with: [fr-#, en]`,
		`field: query, length_less_than: 10#0`,
		`field: path, wildcard: ["/*/products/*.html"<, "/*/v#/*">]`,
		`field: header, name: Sec-Fetch-Mode, equals: [navigate<, mode#>]`,
		`field: path, begins_with: /admin#/, not: true`,
	}
	failing = []string{
		`field: path, begins_with: /nonesuch#/`,
		`field: path, equals: [/nonesuch#, /nonesuch#/]`,
		`field: header, name: User-Agent, contains: nonesuchbot#`,
		`field: query_param, name: utm_source, equals: nonesuch#`,
		`field: path, regex: "^/nonesuch#/[0-9]+$"`,
		`field: cookie, name: theme, equals: nonesuch#`,
		`field: host, equals: nonesuch#.example`,
		`field: file_name, ends_with: .nonesuch#, transform: lowercase`,
		`field: header, name: Referer, begins_with: "https://nonesuch#.example/"`,
	}
)

// ruledTenant has a route and a rule set for each case, in order, and a route with no rules.
func ruledTenant(host string) string {
	const respond = `respond: {body: "ok\n"}`
	routes, sets := "routes:\n", "rule_sets:\n"
	for _, c := range ruleCases {
		routes += fmt.Sprintf("  - {paths: [/%s/*], rule_sets: [%[1]s], %s}\n", c.name, respond)
		sets += fmt.Sprintf("  %s:\n", c.name)
		for rule := range ruleCount {
			var when []string
			for i := range conditionsPerRule {
				when = append(when, holding[(rule*conditionsPerRule+i)%len(holding)])
			}
			if c.failAt != allHold {
				when[c.failAt] = failing[rule%len(failing)]
			}
			text := strings.Join(when, "}, {")
			if !c.distinct {
				text = regexp.MustCompile("<.*?>").ReplaceAllString(text, "")
			}
			text = strings.NewReplacer("#", strconv.Itoa(rule), "ROUTE", c.name, "<", "", ">", "").Replace(text)
			// The action is the cheapest, since it is conditions that are measured.
			sets += fmt.Sprintf("    - {when: [{%s}], then: {compress: false}}\n", text)
		}
	}
	return fmt.Sprintf("domains: [%s]\n%s  - {paths: [/%s/*], %s}\n%s", host, routes, noRules, respond, sets)
}
