//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
)

type nginx struct{}

func (nginx) configure(s *server) ([]string, error) {
	return nginxCommand(s, "nginx.conf"), s.render("nginx.conf")
}

func nginxCommand(s *server, config string) []string {
	return []string{"nginx", "-e", "stderr", "-p", s.Dir, "-c", s.path(config)}
}

func (nginx) add(_ context.Context, s *server, _ tenant) error {
	if err := s.render("nginx.conf"); err != nil {
		return err
	}
	return syscall.Kill(s.pid, syscall.SIGHUP)
}

type haproxy struct{}

func (haproxy) configure(s *server) ([]string, error) {
	err := errors.Join(s.render("haproxy.cfg"), s.render("haproxy.certs"), s.render("haproxy.map"))
	return []string{"haproxy", "-db", "-f", s.path("haproxy.cfg")}, err
}

func (haproxy) add(ctx context.Context, s *server, t tenant) error {
	cert, key, err := t.readPair()
	if err != nil {
		return err
	}
	for _, step := range []struct{ command, success string }{
		{"new ssl cert " + t.Cert, "New empty"},
		{fmt.Sprintf("set ssl cert %s <<\n%s%s", t.Cert, cert, key), "Transaction created"},
		{"commit ssl cert " + t.Cert, "Success"},
		{fmt.Sprintf("add ssl crt-list %s %s", s.path("haproxy.certs"), t.Cert), "Success"},
		{fmt.Sprintf("add map %s %s origin", s.path("haproxy.map"), t.Host), ""},
	} {
		answer, err := haproxyCommand(ctx, s.path("admin.sock"), step.command)
		if err != nil {
			return err
		}
		if !strings.Contains(answer, step.success) {
			return fmt.Errorf("the runtime API answered: %s", answer)
		}
	}
	return nil
}

func haproxyCommand(ctx context.Context, socket, command string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, command+"\n"); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

type caddy struct{}

func (caddy) configure(s *server) ([]string, error) {
	return []string{"caddy", "run", "--config", s.path("caddy.json")}, s.render("caddy.json")
}

// add loads the whole configuration. Caddy reloads all of it for any change, so
// separate calls for the certificate and the host would take twice as long.
func (caddy) add(ctx context.Context, s *server, _ tenant) error {
	if err := s.render("caddy.json"); err != nil {
		return err
	}
	config, err := os.ReadFile(s.path("caddy.json"))
	if err != nil {
		return err
	}
	_, err = s.callAdmin(ctx, "POST", "/load", config)
	return err
}
