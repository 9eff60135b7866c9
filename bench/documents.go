//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// An edition is a number that a tenant gives at editionPath, which shows what a
// node serves. Control's version numbers are its own.
const editionPath = "/edition"

func editionText(edition int) string { return fmt.Sprintf("edition %d", edition) }

// object is a tenant's or a template's document, or a part of one.
type object map[string]any

// String returns JSON, which both the API and tenant files take.
func (o object) String() string {
	text, _ := json.Marshal(map[string]any(o)) // it holds only strings, lists and objects
	return string(text)
}

func (o object) with(field string, value any) object {
	o[field] = value
	return o
}

func responding(path, body string) object {
	return object{"paths": []string{path}, "respond": object{"body": body}}
}

// serving returns the fields that give an edition, and send all else to an origin.
func serving(origin string, edition int) object {
	return object{
		"origins": []object{{"url": "http://" + origin}},
		"routes":  []object{responding(editionPath, editionText(edition)), {"paths": []string{"/*"}}},
	}
}

func (t tenant) at(origin string, edition int) object {
	domain := object{"host": t.Host}
	if t.Cert != "" {
		domain["cert"], domain["key"] = t.Cert, t.Key
	}
	return serving(origin, edition).with("name", t.Name).with("domains", []object{domain})
}

// uncertified returns a tenant whose host gets no certificate.
func uncertified(name string) tenant { return tenant{Name: name, Host: name + ".bench.example"} }

// applyEdition changes tenants in one `apply`.
func (s *server) applyEdition(ctx context.Context, edition int, tenants ...tenant) error {
	documents := make([]string, len(tenants))
	for i, t := range tenants {
		documents[i] = t.at(s.Origin, edition).String()
	}
	return s.apply(ctx, documents...)
}

// serves fails unless the node gives that edition of each tenant.
func (s *server) serves(ctx context.Context, edition int, tenants ...tenant) error {
	for _, t := range tenants {
		got, err := s.ask(ctx, t.Host, editionPath)
		if err != nil {
			return err
		}
		if got != editionText(edition) {
			return fmt.Errorf("%s answers %q for %s, want edition %d", s.name, got, t.Host, edition)
		}
	}
	return nil
}

func (s *server) awaitEdition(ctx context.Context, limit time.Duration, edition int, t tenant) error {
	return s.await(ctx, limit, func(ctx context.Context) error { return s.serves(ctx, edition, t) })
}
