package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// accessHolder runs client commands with one token.
type accessHolder struct {
	edge  *edge
	token string
}

// want runs a command, checks its status and a part of what it wrote, and returns its standard output.
func (h accessHolder) want(status int, part string, args ...string) string {
	h.edge.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), "BULKHEAD_TOKEN="+h.token, "BULKHEAD_ADMIN="+h.edge.Admin)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run()
	if text := stdout.String() + stderr.String(); cmd.ProcessState.ExitCode() != status || !strings.Contains(text, part) {
		h.edge.t.Errorf("%v: got status %d, want %d with %q:\n%s", args, cmd.ProcessState.ExitCode(), status, part, text)
	}
	return stdout.String()
}

func (h accessHolder) create(args ...string) accessHolder {
	h.edge.t.Helper()
	return accessHolder{h.edge, strings.TrimSuffix(h.want(0, "bh_", append([]string{"token", "create"}, args...)...), "\n")}
}

func accessFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "shop.yaml")
	testkit.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAccessScopes(t *testing.T) {
	t.Parallel()
	const shop = "domains: shop.localhost\nroutes: {respond: {body: first}}\n"
	e := startEdge(t, "name: rival\ndomains: '*.rival.localhost'\nroutes: {respond: {body: rival}}\n")
	operator := accessHolder{e, operatorToken}
	operator.want(2, "--scope", "token", "create")
	owner, reader := operator.create("ci", "--tenant", "shop"), operator.create("--scope", "read-only", "--expires", "1h")
	operator.want(0, "read-only-", "token", "list")
	operator.want(0, `"tenant": "shop"`, "token", "create", "--name", "spelt", "--scope", "tenant:shop", "--json")
	operator.want(0, "revoked", "token", "revoke", "spelt")
	operator.want(2, "another tenant", "token", "create", "--scope", "tenant:shop", "--tenant", "rival")

	reader.want(0, "rival", "get")
	reader.want(0, "1 tenant", "status")
	reader.want(0, "shop", "apply", "--dry-run", accessFile(t, shop))
	reader.want(1, "read-only", "apply", accessFile(t, shop))
	reader.want(1, "read-only", "token", "list")

	owner.want(0, "live", "apply", accessFile(t, shop))
	if got := e.get("http://shop.localhost/"); got.Text != "first" {
		t.Errorf("got %d %s", got.StatusCode, got.Text)
	}
	owner.want(0, "live", "apply", accessFile(t, strings.Replace(shop, "first", "second", 1)))
	reader.want(0, "first", "rollback", "shop", "--dry-run")
	reader.want(1, "read-only", "rollback", "shop")
	owner.want(0, "live", "rollback", "shop")
	owner.want(0, "ci", "history", "shop")
	owner.want(0, "shop.localhost", "status", "shop")
	owner.want(0, "shop", "where", "shop.localhost")
	if list := owner.want(0, "shop", "get"); strings.Contains(list, "rival") {
		t.Errorf("a tenant sees another:\n%s", list)
	}
	owner.want(1, "alone", "get", "rival")
	owner.want(1, "only tokens for its tunnels", "token", "create", "--scope", "operator")
	owner.want(1, "shop.yaml:3:", "apply", accessFile(t, shop+"limits: {connections: 5}\n"))
	owner.want(1, "another tenant", "apply", accessFile(t, strings.Replace(shop, "shop.", "shop.rival.", 1)))
	owner.want(1, "limits.egress", "apply", accessFile(t, "domains: shop.localhost\norigins: http://"+e.HTTP+"\n"))
	owner.want(0, "deleted", "delete", "shop")

	operator.want(0, `"actor": "ci"`, "audit", "shop", "--json")
	operator.want(0, "tenants.yaml", "audit")
	operator.want(0, "revoked", "token", "revoke", "ci")
	operator.want(0, "revoked", "token", "revoke", reader.token)
	owner.want(1, "token", "get")
	reader.want(1, "token", "get")
	if log := e.Output.String(); strings.Contains(log, owner.token) || strings.Contains(log, reader.token) {
		t.Error("a token is in the log")
	}
}
