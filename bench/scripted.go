//go:build linux

package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type actionOptions struct {
	Scripted int `group:"actions" default:"10000" help:"Tenants with actions in dormant, of which --bystanders are active."`
}

//go:embed scripts
var scripts embed.FS

func script(name string) string {
	text, _ := scripts.ReadFile("scripts/" + name + ".js") // an empty script is refused
	return string(text)
}

// scripted returns a tenant that runs code on every request.
func scripted(t tenant, origin, code, onError string) string {
	return object{
		"name": t.Name, "domains": t.at(origin, 1)["domains"], "origins": "http://" + origin,
		"routes":    object{"paths": "/*", "rule_sets": "all"},
		"rule_sets": object{"all": object{"then": object{"action": "main"}}},
		"actions":   object{"main": object{"code": code, "on_error": onError}},
	}.String()
}

// timed makes a request that must be served, and reports whether a script saw it through.
func (c *connection) timed(ctx context.Context, target string, header http.Header) (seconds float64, acted bool, err error) {
	request, err := http.NewRequestWithContext(ctx, "GET", c.url+target, nil)
	if err != nil {
		return 0, false, err
	}
	if header != nil {
		request.Header = header
	}
	began := time.Now()
	response, err := c.RoundTrip(request)
	if err != nil {
		return 0, false, fmt.Errorf("%s: %w", request.URL, err)
	}
	defer response.Body.Close()
	c.closing = response.Close
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: got %s", request.URL, response.Status)
	}
	return time.Since(began).Seconds(), response.Header.Get("X-Acted") == "yes", err
}

// expect is timed for a request whose script must succeed, or must not.
func (c *connection) expect(ctx context.Context, target string, header http.Header, acted bool) (float64, error) {
	seconds, got, err := c.timed(ctx, target, header)
	if err == nil && got != acted {
		err = fmt.Errorf("%s%s: a script's header is there: %t; want %t", c.url, target, got, acted)
	}
	return seconds, err
}

func (s *server) sandboxes(ctx context.Context) (found []wire.Process, err error) {
	node, err := s.node(ctx)
	for _, p := range node.Processes {
		if p.Role == "sandbox" && p.PID != 0 {
			found = append(found, p)
		}
	}
	return found, err
}
