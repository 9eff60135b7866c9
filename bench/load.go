//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const streamsPerConnection = 8

// generate drives a server for some seconds, and returns the requests served.
func (l *lab) generate(ctx context.Context, prefix []string, s *server, c cpuCase, seconds int) (int, error) {
	_, port, err := net.SplitHostPort(s.address(c.protocol))
	if err != nil {
		return 0, err
	}
	argv, parse := []string{"wrk", "-t1", "-c", strconv.Itoa(l.Connections), "-d", strconv.Itoa(seconds)}, parseWrk
	if c.protocol == overH2 {
		argv, parse = []string{
			"h2load", "-t1", "-c", strconv.Itoa(max(1, l.Connections/streamsPerConnection)),
			"-m", strconv.Itoa(min(l.Connections, streamsPerConnection)),
			"-D", strconv.Itoa(seconds), "--connect-to", s.HTTPS,
		}, parseH2load
	}
	if c.reconnect {
		argv = append(argv, "-H", "Connection: close")
	}
	argv = append(argv, c.protocol.scheme+"://"+net.JoinHostPort(s.Tenants[0].Host, port)+"/"+s.loadPath)
	report, err := output(ctx, slices.Concat(prefix, argv)...)
	if err != nil {
		return 0, err
	}
	return parse(report)
}

// parseWrk relies on wrk printing its error lines only when there were errors.
func parseWrk(report string) (int, error) {
	match := regexp.MustCompile(`([1-9]\d*) requests in `).FindStringSubmatch(report)
	if match == nil || strings.Contains(report, "Socket errors") || strings.Contains(report, "Non-2xx") {
		return 0, fmt.Errorf("requests failed:\n%s", report)
	}
	return strconv.Atoi(match[1])
}

func parseH2load(report string) (int, error) {
	match := regexp.MustCompile(` ([1-9]\d*) succeeded, 0 failed, 0 errored, 0 timeout`).FindStringSubmatch(report)
	if match == nil || !strings.Contains(report, " 2xx, 0 3xx, 0 4xx, 0 5xx") || !strings.Contains(report, "Application protocol: h2\n") {
		return 0, fmt.Errorf("requests failed, or did not use HTTP/2:\n%s", report)
	}
	return strconv.Atoi(match[1])
}
