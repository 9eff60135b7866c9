//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

type standardsOptions struct {
	Suite string `group:"standards" type:"path" placeholder:"DIR" help:"A folder in which to keep the npm package http-cache-tests between runs."`
}

const suitePackage = "http-cache-tests@0.4.5"

// The suite's origin would listen on every address.
const suiteOrigin = `
import net from 'net'
const listen = net.Server.prototype.listen
net.Server.prototype.listen = function (port) { return listen.call(this, port, '127.0.0.1') }
await import('./server/server.mjs')`

const suiteCatalogue = `
import groups from './tests/index.mjs'
import surrogate from './tests/surrogate-control.mjs'
console.log(JSON.stringify([...groups, surrogate].flatMap(group => group.tests)))`

// suiteTest is one test of the suite.
type suiteTest struct {
	ID          string   `json:"id"`
	Kind        string   `json:"kind"`
	DependsOn   []string `json:"depends_on"`
	BrowserOnly bool     `json:"browser_only"`
}

// suiteResults has, by test, true or the reason for its failure.
type suiteResults map[string]any

// standards runs the public suite of RFC 9111 tests through each cache.
func (l *lab) standards(ctx context.Context) error {
	home := cmp.Or(l.Suite, filepath.Join(l.dir, "suite"))
	suite := filepath.Join(home, "node_modules", "http-cache-tests")
	if _, err := os.Stat(suite); err != nil {
		if _, err := output(ctx, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix", home, suitePackage); err != nil {
			return fmt.Errorf("%w; on Debian, run: apt-get install npm", err)
		}
	}
	var tests []suiteTest
	if err := runSuite(ctx, suite, &tests, nil, "--input-type=module", "-e", suiteCatalogue); err != nil {
		return err
	}
	origin, err := l.startSuiteOrigin(ctx, suite)
	if err != nil {
		return err
	}
	report := newTable(suitePackage+": a test counts only if those that it depends on pass too", cacheNames)
	defer report.print()
	for _, name := range cacheNames {
		s, err := l.startCache(ctx, name, origin)
		if err != nil {
			return err
		}
		var results suiteResults
		_, port, _ := net.SplitHostPort(s.HTTP)
		err = runSuite(ctx, suite, &results, []string{"npm_config_base=http://localhost:" + port, "npm_package_config_id="}, "cli.mjs")
		if s.kill(); err != nil {
			return err
		}
		for _, kind := range []row{{"required", "150"}, {"optimal", "75"}} {
			failed, all := results.score(tests, kind.title)
			report.set(row{fmt.Sprintf("Of %d %s tests", all, kind.title), kind.target}, name, comma(all-len(failed)))
			for _, id := range failed {
				if name == "bulkhead" {
					progress("fails %s %s: %v", kind.title, id, cmp.Or(results[id], "not run"))
				}
			}
		}
	}
	return nil
}

// runSuite runs node in the suite's folder, and decodes what it prints.
func runSuite(ctx context.Context, suite string, into any, env []string, args ...string) error {
	cmd := exec.CommandContext(ctx, "node", append([]string{"--no-warnings"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = suite, environment(env...), os.Stderr
	text, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("running the suite: %w", err)
	}
	return json.Unmarshal(text, into)
}

func (l *lab) startSuiteOrigin(ctx context.Context, suite string) (address string, err error) {
	s, err := l.newServer("suite", "")
	if err != nil {
		return "", err
	}
	_, port, _ := net.SplitHostPort(s.HTTP)
	s.argv = []string{"env", "-C", suite, "node", "--input-type=module", "-e", suiteOrigin}
	s.env = []string{"npm_config_protocol=http", "npm_config_port=" + port, "npm_config_pidfile=" + s.path("pid")}
	if err := s.start(); err != nil {
		return "", err
	}
	return s.HTTP, s.blame(s.await(ctx, time.Minute, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.HTTP)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}

// score returns the tests of a kind that fail, and the number of that kind.
func (r suiteResults) score(tests []suiteTest, kind string) (failed []string, all int) {
	needs := map[string][]string{}
	for _, test := range tests {
		needs[test.ID] = test.DependsOn
	}
	var fails func(id string) bool
	fails = func(id string) bool {
		passed, _ := r[id].(bool)
		return !passed || slices.ContainsFunc(needs[id], fails)
	}
	for _, test := range tests {
		if cmp.Or(test.Kind, "required") != kind || test.BrowserOnly {
			continue
		}
		if all++; fails(test.ID) {
			failed = append(failed, test.ID)
		}
	}
	return failed, all
}
