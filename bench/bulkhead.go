//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

type bulkhead struct{}

func (b bulkhead) configure(s *server) ([]string, error) {
	if err := os.Mkdir(s.path("tenants"), 0o700); err != nil {
		return nil, err
	}
	for _, t := range s.Tenants {
		if err := b.writeFile(s, t); err != nil {
			return nil, err
		}
	}
	return append([]string{
		s.binary, "run", s.path("tenants"), "--data", s.path("data"),
		"--http", s.HTTP, "--https", s.HTTPS, "--admin", s.Admin,
	}, s.flags...), nil
}

func (b bulkhead) writeFile(s *server, t tenant) error {
	return os.WriteFile(filepath.Join(s.Dir, "tenants", t.Name+".yaml"), b.document(s, t), 0o600)
}

func (bulkhead) document(s *server, t tenant) []byte {
	text := fmt.Appendf(nil, "name: %s\ndomains:\n  - host: %s\n    cert: %q\n    key: %q\norigins:\n  - http://%s\n",
		t.Name, t.Host, t.Cert, t.Key, s.Origin)
	if s.MaxBody > 0 {
		text = fmt.Appendf(text, "routes:\n  - paths: [\"/*\"]\n    max_body: %d\n", s.MaxBody)
	}
	if s.Cache > 0 {
		text = append(text, "routes:\n  - paths: [\"/*\"]\n    cache: true\n"...)
	}
	return text
}

func (bulkhead) add(ctx context.Context, s *server, t tenant) error {
	cert, key, err := t.readPair()
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string]any{
		"name":    t.Name,
		"domains": []map[string]string{{"host": t.Host, "cert": string(cert), "key": string(key)}},
		"origins": []map[string]string{{"url": "http://" + s.Origin}},
	})
	if err != nil {
		return err
	}
	_, err = s.callAdmin(ctx, "PUT", "/v1/tenants/"+t.Name, body)
	return err
}

// roles returns the role of each of Bulkhead's processes, and nothing for a peer.
func (s *server) roles(ctx context.Context) (map[int]string, error) {
	roles := map[int]string{}
	if s.name != "bulkhead" {
		return roles, nil
	}
	node, err := s.node(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range node.Processes {
		if p.Restarts > 0 {
			return nil, fmt.Errorf("%s %d was restarted during the measurement", p.Role, p.Index)
		}
		roles[p.PID] = p.Role
	}
	return roles, nil
}
