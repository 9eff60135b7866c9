package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type tokenCommand struct {
	Create tokenCreateCommand `cmd:"" help:"Make a token, and print it this once."`
	List   tokenListCommand   `cmd:"" help:"List the tokens, without their secrets."`
	Revoke tokenRevokeCommand `cmd:"" help:"End a token, at once."`
}

type tokenCreateCommand struct {
	Name    string `arg:"" optional:"" help:"What lists and the audit log call the token. One is made up by default."`
	Named   string `name:"name" env:"-" placeholder:"NAME" help:"The same, as a flag. The argument overrides it."`
	Scope   string `aliases:"role" placeholder:"SCOPE" complete:"operator|read-only|node|dns|tenant|tunnel" help:"What the token may do: operator, read-only, node, dns, tenant or tunnel."`
	Tenant  string `placeholder:"TENANT" help:"The one tenant that the token opens. Alone, it implies --scope tenant."`
	Tunnel  string `env:"-" placeholder:"NAME" help:"Make a token for the connectors of the tenant's tunnel://NAME, which opens nothing else."`
	Expires string `placeholder:"WHEN" help:"When the token ends: a duration such as 12h or 30d, a date, or an RFC 3339 time (default never)."`
	apiFlags
}

func (c *tokenCreateCommand) request() wire.TokenRequest {
	return wire.TokenRequest{Name: cmp.Or(c.Name, c.Named), Scope: wire.Scope(c.Scope), Tenant: c.Tenant, Tunnel: c.Tunnel, Expires: c.Expires}
}

func (c *tokenCreateCommand) Validate() error {
	request := c.request()
	if request.Tunnel != "" {
		request.Tenant = cmp.Or(request.Tenant, "own") // a tenant's own token need not name it
	}
	if _, problems := request.Normal(); len(problems) > 0 {
		return fmt.Errorf("--%s: %s", problems[0].Path, problems[0].Message)
	}
	return nil
}

func (c *tokenCreateCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	token, err := client.CreateToken(context.Background(), c.request())
	if err != nil && c.Tunnel != "" && strings.Contains(err.Error(), "tunnel: there is no such field") {
		return errors.New("this control is of a release that has no tunnels; upgrade it first")
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(token)
	}
	con.printf("%s", token.Secret)
	if con.progress().terminal != nil {
		con.warnf("This is token %s. Keep it now: it cannot be shown again.", token.Name)
	}
	return nil
}

type tokenListCommand struct{ apiFlags }

func (c *tokenListCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	all := wire.TokenPage{Items: []wire.Token{}}
	for more := true; more; more = all.Next != "" {
		page, err := client.Tokens(context.Background(), all.Next, wire.MaxPageItems)
		if err != nil {
			return err
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
	}
	if c.JSON {
		return con.json(all)
	}
	rows := [][]string{{"NAME", "SCOPE", "TENANT", "CREATED", "EXPIRES"}}
	for _, token := range all.Items {
		expires := tokenTime(token.Expires)
		if expires != "" && token.Expires.Before(time.Now()) {
			expires += " (expired)"
		}
		scope, owner := string(token.Scope), token.Tenant
		if token.Tunnel != "" {
			scope += "://" + token.Tunnel
		}
		if token.Outlived {
			owner += " (deleted)"
		}
		rows = append(rows, []string{token.Name, scope, owner, tokenTime(token.Created), expires})
	}
	con.table(rows)
	return nil
}

func tokenTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

type tokenRevokeCommand struct {
	Name string `arg:"" help:"The token's name, or the token itself."`
	Yes  bool   `short:"y" hidden:"" help:"Accepted as by other commands. Nothing is asked."`
	apiFlags
}

func (c *tokenRevokeCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	name := c.Name
	if strings.HasPrefix(name, wire.TokenPrefix) {
		token, err := client.Whose(context.Background(), name)
		if wire.IsStatus(err, http.StatusUnauthorized) {
			return errors.New("that token does not work: it is unknown, revoked or expired; `bulkhead token list` shows the names")
		} else if err != nil {
			return err
		}
		name = token.Name
	}
	token, err := client.RevokeToken(context.Background(), name)
	if err != nil {
		return err
	}
	if c.JSON {
		return con.json(token)
	}
	con.printf("token %s: revoked", token.Name)
	return nil
}
