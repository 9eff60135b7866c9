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

// expect returns the seconds of a request that must be served, and whose script must succeed, or must not.
func (c *connection) expect(ctx context.Context, target string, header http.Header, acted bool) (float64, error) {
	request, err := http.NewRequestWithContext(ctx, "GET", c.url+target, nil)
	if err != nil {
		return 0, err
	}
	if header != nil {
		request.Header = header
	}
	began := time.Now()
	response, err := c.RoundTrip(request)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", request.URL, err)
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	seconds := time.Since(began).Seconds()
	if got := response.Header.Get("X-Acted") == "yes"; err == nil && (response.StatusCode != http.StatusOK || got != acted) {
		err = fmt.Errorf("%s: got %s, and a script's header: %t; want 200 and %t", request.URL, response.Status, got, acted)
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
