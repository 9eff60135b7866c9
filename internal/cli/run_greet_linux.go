package cli

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control"
	"github.com/bulkhead/bulkhead/internal/edge/accesslog"
	"github.com/bulkhead/bulkhead/internal/node"
)

// announce says where the node listens, once it is ready. It returns the console
// on which to say more, or nil if ctx ended first.
func announce(ctx context.Context, child *node.Child, con *console) *console {
	if child.AccessLog == accesslog.Stdout {
		con = &console{out: con.err, err: con.err} // standard output is JSON only
	}
	progress := con.progress()
	for ticker := time.Tick(20 * time.Millisecond); !child.Board.Ready(); <-ticker {
		if ctx.Err() != nil {
			return nil
		}
		if applied := child.Board.Applied.Load(); applied > 0 {
			progress.note("loading: " + count(int(applied), "tenant"))
		}
	}
	progress.clear()
	con.printf("Bulkhead is serving HTTP on %s and HTTPS on %s, with %s in shards of %d.",
		child.HTTP.Bound, child.HTTPS.Bound, count(child.Workers, "worker"), child.ShardSize)
	if child.Health.Flag != "" {
		con.printf("Health checks are at http://%s/readyz.", reachable(child.Health.Bound))
	}
	con.printf("The API is at http://%s.", reachable(child.Admin.Bound))
	return con
}

// announceConsole says where the console is, and where its token is if a file has it.
func announceConsole(con *console, admin netip.AddrPort, data string) {
	token := filepath.Join(data, "token")
	_, err := os.Stat(token)
	con.printf("The console is at http://%s/.%s", reachable(admin), when(err == nil, " Sign in with the token in "+token+"."))
}

// greet announces the node of `run`, and says what to try.
func greet(ctx context.Context, child *node.Child, service *control.Service, con *console) {
	const tenantsShown = 5
	if con = announce(ctx, child, con); con == nil {
		return
	}
	announceConsole(con, child.Admin.Bound, child.Data)
	page, err := service.Tenants(ctx, "", tenantsShown)
	if err != nil {
		return
	}
	if len(page.Items) == 0 {
		con.printf("There are no tenants yet. Try: %s", firstSteps(child))
		return
	}
	con.printf("Try:")
	secure := ""
	for _, item := range page.Items {
		if len(item.Domains) == 0 {
			continue
		}
		host := strings.Replace(item.Domains[0], "*", "any", 1)
		con.printf("  curl %s", curlTarget("http", host, child.HTTP.Bound))
		if secure == "" && strings.HasSuffix(host, ".localhost") {
			secure = curlTarget("https", host, child.HTTPS.Bound)
		}
	}
	if secure != "" {
		con.printf("  curl --cacert %s %s", shellWord(filepath.Join(child.Data, "ca.pem")), secure)
	}
}

// firstSteps returns the commands that give this very node a tenant.
func firstSteps(child *node.Child) string {
	if len(child.Paths) > 0 {
		if info, err := os.Stat(child.Paths[0]); err == nil && info.IsDir() {
			return "bulkhead init " + shellWord(child.Paths[0])
		}
	}
	steps := "bulkhead init tenants && bulkhead apply tenants"
	if admin := reachable(child.Admin.Bound).String(); admin != "127.0.0.1:8070" {
		steps += " --admin " + shellWord(admin)
	}
	if filepath.Clean(child.Data) != "bulkhead-data" {
		steps += " --data " + shellWord(child.Data)
	}
	return steps
}

// curlTarget returns curl's arguments for a host on a listener. Curl and browsers
// resolve .localhost by themselves; any other name may point elsewhere.
func curlTarget(scheme, host string, listener netip.AddrPort) string {
	url := scheme + "://" + net.JoinHostPort(host, strconv.Itoa(int(listener.Port()))) + "/"
	if address := reachable(listener); !strings.HasSuffix("."+host, ".localhost") || !address.Addr().IsLoopback() {
		return "--connect-to " + shellWord("::"+address.String()) + " " + shellWord(url)
	}
	return url
}
