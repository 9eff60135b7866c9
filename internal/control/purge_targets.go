package control

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// purgeTargets returns what a request names, or nothing for the whole tenant.
func purgeTargets(request wire.PurgeRequest) (targets []wire.PurgeTarget, err error) {
	tooMany := refuse(Invalid, "", "a purge takes %d paths and tags, counting each once for each domain, in %d KiB; send several, or use a prefix or a tag",
		wire.MaxPurgeTargets, wire.MaxPurgeBytes>>10)
	if len(request.Paths)+len(request.Tags) > wire.MaxPurgeTargets || len(request.Domains) > wire.MaxPurgeTargets {
		return nil, tooMany
	}
	hosts := make([]string, max(len(request.Domains), 1))
	for i, domain := range request.Domains {
		if hosts[i], err = purgeHost(domain); err != nil {
			return nil, refuse(Invalid, fmt.Sprintf("domains[%d]", i), "%v", err)
		}
	}
	named, err := namedTargets(request)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, target := range named {
		within := hosts
		if target.Host != "" {
			within = []string{target.Host}
		}
		for _, target.Host = range within {
			targets, size = append(targets, target), size+len(target.Host)+len(target.Path)+len(target.Tag)
		}
		if len(targets) > wire.MaxPurgeTargets || size > wire.MaxPurgeBytes {
			return nil, tooMany
		}
	}
	if slices.Contains(targets, wire.PurgeTarget{Path: "/*"}) {
		return nil, nil
	}
	return targets, nil
}

func namedTargets(request wire.PurgeRequest) (named []wire.PurgeTarget, err error) {
	for i, path := range request.Paths {
		target, err := purgePath(strings.TrimSpace(path))
		if err != nil {
			return nil, refuse(Invalid, fmt.Sprintf("paths[%d]", i), "%v", err)
		}
		named = append(named, target)
	}
	for i, tag := range request.Tags {
		if tag = strings.Trim(tag, " \t"); tag == "" || strings.ContainsFunc(tag, unicode.IsControl) {
			return nil, refuse(Invalid, fmt.Sprintf("tags[%d]", i), "%.80q is not a tag; give one from the origin's Cache-Tag or Surrogate-Key", tag)
		}
		named = append(named, wire.PurgeTarget{Tag: tag})
	}
	if len(named) == 0 {
		named = append(named, wire.PurgeTarget{Path: "/*"})
	}
	return named, nil
}

// purgeHost allows a port, which no purge heeds.
func purgeHost(authority string) (string, error) {
	if host, err := tenant.CanonicalHost(authority); err == nil {
		return host, nil
	}
	return tenant.CanonicalHost((&url.URL{Host: authority}).Hostname())
}

// purgePath reads a path or a URL. It drops any query, since a purge hits every one.
func purgePath(text string) (target wire.PurgeTarget, err error) {
	target.Path = text
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		target.Path = text[:end]
	}
	if scheme, rest, _ := strings.Cut(target.Path, "://"); strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https") {
		authority, path, _ := strings.Cut(rest, "/")
		if target.Host, err = purgeHost(authority); err != nil {
			return target, err
		}
		target.Path = "/" + path
	} else if target.Path == "*" {
		target.Path = "/*"
	}
	switch {
	case !strings.HasPrefix(target.Path, "/"):
		return target, fmt.Errorf("%.80q is neither a path nor a URL; write /a/b.png, '/a/*' or https://shop.example.com/a/b.png", text)
	case strings.Contains(strings.TrimSuffix(target.Path, "*"), "*"):
		return target, fmt.Errorf("%.80q has a * before its end; put it last for a prefix, or write %%2A for a star itself", text)
	case strings.ContainsFunc(target.Path, unicode.IsControl):
		return target, fmt.Errorf("%.80q holds a control character; percent-encode it", text)
	}
	return target, nil
}
