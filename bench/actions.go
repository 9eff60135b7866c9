//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
)

// A round of actions has this many requests to each tenant.
const actionRequests = 500

// crowdedHeader is 20 fields with Host.
var crowdedHeader = http.Header{
	"Accept":                    {"text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"},
	"Accept-Encoding":           {"gzip, deflate, br, zstd"},
	"Accept-Language":           {"de-CH,de;q=0.9,en;q=0.8"},
	"Cache-Control":             {"max-age=0"},
	"Cookie":                    {"session=4f9c2a7be1d04c58a3f6; theme=dark; consent=necessary,statistics; cart=17"},
	"Dnt":                       {"1"},
	"Origin":                    {"https://shop.example.com"},
	"Priority":                  {"u=0, i"},
	"Referer":                   {"https://shop.example.com/shoes?page=2"},
	"Sec-Ch-Ua":                 {`"Chromium";v="140", "Not=A?Brand";v="24"`},
	"Sec-Ch-Ua-Mobile":          {"?0"},
	"Sec-Ch-Ua-Platform":        {`"Linux"`},
	"Sec-Fetch-Dest":            {"document"},
	"Sec-Fetch-Mode":            {"navigate"},
	"Sec-Fetch-Site":            {"same-origin"},
	"Sec-Fetch-User":            {"?1"},
	"Upgrade-Insecure-Requests": {"1"},
	"User-Agent":                {"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
	"X-Debug":                   {"1"},
}

type actionCase struct {
	title, script, target, reach string
	header                       http.Header
}

var actionCases = []actionCase{
	{"A light action", "light", "/", "300 µs", nil},
	{"A 2 KB script, 20 headers", "usual", "/shoes/42?size=9&utm_source=mail", "500 µs", crowdedHeader},
}

// njsAdapter gives a script the same event in nginx. Of its changes, only X-Acted is applied.
const njsAdapter = `
function run(r) {
  const headers = {};
  r.rawHeadersIn.forEach((field) => { headers[field[0].toLowerCase()] = field[1]; });
  const request = {method: r.method, uri: r.uri, query_string: r.variables.args || '', headers};
  return handler({request, response: {response_code: 0, headers: {}, set_cookie_headers: []}}).response.headers['x-acted'];
}
export default {run};
`

// actions measures what a script adds to a request, beside nginx with njs in its own worker.
func (l *lab) actions(ctx context.Context) error {
	plain := uncertified("plain")
	origin, err := l.startNginxOrigin(ctx, plain, nil)
	if err != nil {
		return err
	}
	edge, err := l.startRun(ctx, "actions", origin)
	if err != nil {
		return err
	}
	documents := []string{plain.at(origin, 1).String()}
	for _, c := range actionCases {
		documents = append(documents, scripted(uncertified(c.script), origin, script(c.script), "fail"))
	}
	if err := edge.apply(ctx, documents...); err != nil {
		return edge.blame(err)
	}
	peer, err := l.startNjs(ctx, origin, plain)
	if err != nil {
		return err
	}
	columns := []string{"bulkhead", "nginx with njs, unconfined"}
	results := newTable("What a script adds to a proxied request, one request at a time", columns)
	defer results.print()
	for _, c := range actionCases {
		for i, s := range []*server{edge, peer} {
			record := func(title, reach, cell string) { results.record(row{c.title + ": " + title, reach}, columns[i], cell) }
			if err := l.actionCost(ctx, s, plain, c, record); err != nil {
				return s.blame(err)
			}
		}
	}
	return nil
}

func (l *lab) startNjs(ctx context.Context, origin string, t tenant) (*server, error) {
	s, err := l.newServer("njs", origin)
	if err != nil {
		return nil, err
	}
	for _, c := range actionCases {
		if err := os.WriteFile(s.path(c.script+".js"), []byte(script(c.script)+njsAdapter), 0o600); err != nil {
			return nil, err
		}
	}
	s.argv = nginxCommand(s, "njs.conf")
	if err := s.render("njs.conf"); err != nil {
		return nil, err
	}
	if err := s.start(); err != nil {
		return nil, err
	}
	if err := s.await(ctx, l.Cap, func(ctx context.Context) error { return s.fetch(ctx, overHTTP, t) }); err != nil {
		return nil, s.blame(fmt.Errorf("%w; on Debian, njs comes with: apt-get install libnginx-mod-http-js", err))
	}
	return s, nil
}

// actionCost takes turns between a tenant with the script and one with none.
func (l *lab) actionCost(ctx context.Context, s *server, plain tenant, c actionCase, record func(title, reach, cell string)) error {
	var conns [2]*connection
	for i, t := range []tenant{plain, uncertified(c.script)} {
		conn, err := s.dial(ctx, overHTTP, t)
		if err != nil {
			return err
		}
		defer conn.Close()
		conns[i] = conn
	}
	for _, pace := range []struct {
		title string
		pause time.Duration
	}{{"back to back", 0}, {"1 ms apart", time.Millisecond}} {
		var latencies [2][]float64
		var cpu [2]time.Duration
		for round := range 2 * (l.Rounds + 1) {
			i, taken := round%2, make([]float64, actionRequests)
			used, err := s.cpuDuring(func() (err error) {
				for n := 0; n < len(taken) && err == nil; n++ {
					if taken[n], err = conns[i].expect(ctx, c.target, c.header, i == 1); err == nil && pace.pause > 0 {
						err = rig.Pause(ctx, pace.pause)
					}
				}
				return err
			})
			if err != nil {
				return err
			}
			if round >= 2 { // the first of each warms up
				latencies[i], cpu[i] = append(latencies[i], taken...), cpu[i]+used
			}
		}
		added := func(q float64) string { return microseconds(quantile(latencies[1], q) - quantile(latencies[0], q)) }
		record(pace.title+", added to the median", c.reach, added(0.5))
		record(pace.title+", added to the p99", "", added(0.99))
		if pace.pause == 0 {
			record("added CPU", "", microseconds((cpu[1]-cpu[0]).Seconds()/float64(len(latencies[1]))))
		}
	}
	return nil
}

func microseconds(seconds float64) string { return fmt.Sprintf("%.0f µs", seconds*1e6) }
