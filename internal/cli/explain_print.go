package cli

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// sheet prints labelled lines.
type sheet struct{ con *console }

func (s sheet) line(label, format string, args ...any) {
	s.con.printf("%-12s %s", label, fmt.Sprintf(format, args...))
}

func printExplanation(con *console, e *wire.Explanation) {
	s := sheet{con}
	s.line("Request", "%s %s from %s", e.Method, e.URL, e.ClientIP)
	if e.Version == 0 {
		s.line("Tenant", "%s", e.Tenant)
	} else {
		s.line("Tenant", "%s, version %d", e.Tenant, e.Version)
	}
	if strings.HasPrefix(e.Domain, "*") {
		s.line("Domain", "%s", e.Domain)
	}
	if e.TLS != "" {
		s.line("TLS policy", "%s", e.TLS)
	}
	if e.Route != nil {
		s.route(e)
	}
	switch {
	case e.Handshake != "":
		s.line("Handshake", "fails: %s", e.Handshake)
	case e.Forward != nil:
		s.forward(e.Method, e.Forward)
	case e.Response != nil:
		s.response(e.Response)
	}
	for _, note := range e.Notes {
		s.line("Note", "%s", note)
	}
}

func (s sheet) route(e *wire.Explanation) {
	if e.Route.Name == e.Route.Pattern {
		s.line("Route", "%s", e.Route.Name)
	} else {
		s.line("Route", "%s, by the pattern %s", e.Route.Name, e.Route.Pattern)
	}
	if e.HTTPSRedirect {
		s.line("HTTPS", "the route redirects plain HTTP to HTTPS")
	}
	if e.WAF != nil {
		s.firewall(e.WAF)
	}
	s.rules(e.Rules)
	if e.Forward != nil {
		s.setting("Cache", e.Cache)
	}
	if e.Forward != nil || e.Compression.Enabled && !e.HTTPSRedirect {
		s.setting("Compression", e.Compression)
	}
	if e.SignedURLs.Enabled || e.SignedURLs.Rule != "" {
		s.setting("Signed URLs", e.SignedURLs)
	}
}

func (s sheet) firewall(f *wire.ExplainedFirewall) {
	verdict := strings.ReplaceAll(cmp.Or(f.Verdict, "not reached"), "_", ", ")
	switch {
	case f.Error != "":
		verdict += ": " + f.Error
	case f.Verdict == "detected":
		verdict = fmt.Sprintf("rule %s would %s it", f.Rule, f.Action)
	case f.Rule != "":
		verdict += " by rule " + f.Rule
	}
	s.line("Firewall", "%s%s (%s mode)", verdict, seen(f.Field, f.Value), f.Mode)
	for _, rule := range f.Rules {
		s.line("", "%s (%s): %s", rule.Name, rule.Action, strings.TrimSuffix(strings.ReplaceAll(rule.Result, "_", " ")+": "+rule.Why, ": "))
	}
	if f.Managed == nil {
		return
	}
	s.line("Managed", "score %d, threshold %d", f.Managed.Score, f.Managed.Threshold)
	for _, m := range f.Managed.Matches {
		if s.line("", "%d (+%d) %s%s", m.Rule, m.Score, m.Message, seen(m.Field, m.Value)); m.Exclusion != "" {
			s.line("", "  to lift it, add under waf.managed: %s", m.Exclusion)
		}
	}
}

// seen words what a firewall rule matched.
func seen(field, value string) string {
	switch {
	case field == "":
		return ""
	case value == "":
		return ", on " + field
	}
	return fmt.Sprintf(", on %s = %q", field, value)
}

func (s sheet) rules(rules []wire.ExplainedRule) {
	const widest = 32
	label, width := "Rules", 0
	for _, rule := range rules {
		width = min(max(width, len(rule.Set)+1+len(rule.Name)), widest)
	}
	for _, rule := range rules {
		result := strings.ReplaceAll(rule.Result, "_", " ")
		if rule.Why != "" {
			result += ": " + rule.Why
		}
		s.line(label, "%-*s  %s", width, rule.Set+"/"+rule.Name, result)
		label = ""
		for _, action := range rule.Actions {
			text := strings.TrimSpace(action.Action + " " + action.Detail)
			if action.Value != "" {
				text += ": " + action.Value
			}
			s.line("", "%-*s    %s", width, "", text)
		}
	}
}

func (s sheet) setting(label string, setting wire.Setting) {
	text := "off"
	if setting.Enabled {
		text = "on"
	}
	if setting.Detail != "" {
		text += " (" + setting.Detail + ")"
	}
	if setting.Rule != "" {
		text += ", by rule " + setting.Rule
	}
	s.line(label, "%s", text)
}

func (s sheet) forward(method string, f *wire.ExplainedForward) {
	s.line("Origin group", "%s", f.OriginGroup)
	for _, origin := range f.Origins {
		standby := ""
		if origin.Standby {
			standby = ", on standby"
		}
		s.line("Origin", "%s with Host %s (priority %d, weight %d%s%s)", origin.URL, origin.Host, origin.Priority, origin.Weight,
			when(origin.Zone != "", ", zone "+origin.Zone), standby)
	}
	s.line("Sends", "%s %s", method, f.Target)
	s.headers(f.Headers)
}

func (s sheet) response(r *wire.ExplainedResponse) {
	if status := fmt.Sprint(r.Status, " ", http.StatusText(r.Status)); r.Error == "" {
		s.line("Response", "%s", status)
	} else {
		s.line("Response", "%s: %s", status, r.Error)
	}
	if s.headers(r.Headers); r.Body != "" {
		s.line("Body", "%s", strings.TrimSuffix(r.Body, "\n"))
	}
}

func (s sheet) headers(lines []wire.HeaderLine) {
	for _, line := range lines {
		s.line("", "%s: %s", line.Name, line.Value)
	}
}
