//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"slices"
)

// cacheNames are the servers that startCache knows.
var cacheNames = []string{"bulkhead", "nginx", "varnish"}

// cacheSections run the peers as caches.
var cacheSections = []string{"hits", "large", "collapse", "standards"}

// cacheRoom is what each cache may keep: the largest object, and some to spare.
func (l *lab) cacheRoom() int64 { return int64(l.Transfer)*5/4 + 1<<30 }

// startCache starts one of cacheNames as a cache in front of origin, behind a prefix such
// as taskset. It serves the host localhost, on s.HTTP. No request is sent through it.
func (l *lab) startCache(ctx context.Context, name, origin string, prefix ...string) (*server, error) {
	local, err := l.ca.localhost()
	if err != nil {
		return nil, err
	}
	s, err := l.newServer(name, origin, local)
	if err != nil {
		return nil, err
	}
	switch s.Cache = l.cacheRoom(); name {
	case "nginx":
		s.argv, err = slices.Concat(prefix, nginxCommand(s, "cache.conf")), s.render("cache.conf")
	case "varnish":
		s.argv = slices.Concat(prefix, []string{
			"varnishd", "-F", "-j", "none", "-n", s.path("state"), "-a", s.HTTP, "-T", s.Admin,
			// As in http-cache-tests' own set-up: it invents no lifetime, and keeps what it can validate.
			"-p", "default_ttl=0", "-p", "default_grace=0", "-p", "default_keep=3600",
			"-b", origin, "-s", fmt.Sprint("malloc,", s.Cache),
		})
	default:
		s.flags = []string{"--cache-share", fmt.Sprint(s.Cache), "--cache-size", fmt.Sprint(2 * s.Cache)}
		err = s.configure(prefix...)
	}
	if err == nil {
		err = s.start()
	}
	if err != nil {
		return nil, err
	}
	return s, s.blame(s.await(ctx, l.Cap, func(ctx context.Context) error {
		if name == "bulkhead" {
			_, err := s.callAdmin(ctx, "GET", "/readyz", nil)
			return err
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.HTTP)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}
