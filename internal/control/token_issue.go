package control

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/control/store"
	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

var (
	tokenName   = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,79}$`)
	tokenTenant = lazy.Regexp(`^[a-z0-9][a-z0-9._-]{0,62}$`)
)

// CreateToken makes a token. Its secret cannot be had again.
func (s *Service) CreateToken(ctx context.Context, request wire.TokenRequest) (wire.NewToken, error) {
	request, refusal := ActorOf(ctx).ownRequest(request)
	if refusal != nil {
		return wire.NewToken{}, refusal
	}
	about, refusal := describeToken(request, time.Now().UTC().Truncate(time.Millisecond))
	if refusal != nil {
		return wire.NewToken{}, refusal
	}
	secret := newSecret()
	err := s.store.Write(ctx, func(tx *store.Tx) error {
		if other, err := tx.Token(about.Name); err != nil {
			return err
		} else if other.Name != "" {
			return refuse(Conflict, "name", "there is a token %q already; choose another name, or revoke that one first", about.Name)
		}
		token := storedToken(about, secret, originAPI)
		if about.Scope == wire.ScopeTunnel {
			if err := bindToLineage(tx, ActorOf(ctx), &token); err != nil {
				return err
			}
		}
		if err := tx.SetToken(token); err != nil {
			return err
		}
		if err := announceToken(tx, token); err != nil {
			return err
		}
		detail := scopeDetail(about)
		if !about.Expires.IsZero() {
			detail += ", until " + about.Expires.Format(time.RFC3339)
		}
		return auditToken(tx, ActorOf(ctx), "create", about, detail)
	})
	if err != nil {
		return wire.NewToken{}, err
	}
	return wire.NewToken{Token: about, Secret: secret}, nil
}

func describeToken(request wire.TokenRequest, now time.Time) (wire.Token, *Refusal) {
	request, problems := request.Normal()
	token := wire.Token{Name: request.Name, Scope: request.Scope, Tenant: request.Tenant, Tunnel: request.Tunnel, Created: now}
	if len(problems) > 0 {
		return token, invalid(problems)
	}
	for _, field := range [][2]string{{"tenant", token.Tenant}, {"tunnel", token.Tunnel}} {
		if field[1] != "" && !tokenTenant().MatchString(field[1]) {
			return token, refuse(Invalid, field[0], "no %s can have this name; use 1 to 63 of a-z, 0-9, dot, underscore and hyphen, starting with a letter or digit", field[0])
		}
	}
	switch {
	case token.Name == "":
		token.Name = cmp.Or(token.Tenant, string(token.Scope)) + "-" + madeUpName()
	case !tokenName().MatchString(token.Name) || strings.HasPrefix(token.Name, wire.TokenPrefix):
		return token, refuse(Invalid, "name",
			"a token cannot have this name; use up to 80 letters, digits and ._@-, beginning with a letter or digit, and not with %s", wire.TokenPrefix)
	case token.Name == operatorToken || token.Name == controlActor:
		return token, refuse(Conflict, "name", "%q has a meaning of its own in the audit log; choose another name", token.Name)
	}
	if request.Expires != "" {
		if token.Expires = parseExpiry(request.Expires, now); !token.Expires.After(now) || token.Expires.Year() > 9999 {
			return token, refuse(Invalid, "expires", "%s is not a time to come; write one such as 12h, 30d or 2040-01-31", tenant.Quote(request.Expires))
		}
	}
	return token, nil
}

func madeUpName() string { return strings.ToLower(rand.Text()[:8]) }

// scopeDetail is a token's scope, for the audit log.
func scopeDetail(token wire.Token) string {
	return strings.TrimSpace("scope " + string(token.Scope) + " " + token.Tunnel)
}

// parseExpiry returns the zero time for text that it cannot read.
func parseExpiry(text string, now time.Time) time.Time {
	if duration, err := time.ParseDuration(text); err == nil {
		return now.Add(duration)
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, int(days))
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at.UTC()
		}
	}
	return time.Time{}
}

// Tokens lists tokens, paged as Tenants is. An expired one stays until it is revoked.
// A tenant sees only those of its tunnels.
func (s *Service) Tokens(ctx context.Context, after string, limit int) (wire.TokenPage, error) {
	limit, page := pageSize(limit), wire.TokenPage{Items: []wire.Token{}}
	err := s.store.Read(ctx, func(tx *store.Tx) (err error) {
		var tokens []store.Token
		if own := ActorOf(ctx).Tenant; own != "" {
			tokens, err = tx.TunnelTokens(own, after, limit+1)
		} else {
			tokens, err = tx.Tokens(after, limit+1)
		}
		for _, token := range tokens {
			if err == nil {
				token.Outlived, err = tx.Outlived(token)
			}
			page.Items = append(page.Items, token.Token)
		}
		return err
	})
	if len(page.Items) > limit {
		page.Items, page.Next = page.Items[:limit], page.Items[limit-1].Name
	}
	return page, err
}

// RevokeToken ends a token, and the node token that it trades for.
func (s *Service) RevokeToken(ctx context.Context, name string) (wire.Token, error) {
	if name == operatorToken && ActorOf(ctx).Tenant == "" {
		return wire.Token{}, refuse(Conflict, "name", "the start-up token cannot be revoked; replace it by starting control with a new BULKHEAD_TOKEN")
	}
	var token store.Token
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		if token, err = findToken(tx, ActorOf(ctx), name); err != nil {
			return err
		}
		if token.Name == "" {
			// The name is not repeated: it may be a secret, given by mistake.
			return refuse(NotFound, "", "there is no token of that name; `bulkhead token list` shows them")
		}
		return removeToken(tx, ActorOf(ctx), token, scopeDetail(token.Token))
	})
	return token.Token, err
}

func removeToken(tx *store.Tx, actor Actor, token store.Token, detail string) error {
	if err := tx.DeleteToken(token.Name); err != nil {
		return err
	}
	if token.Scope == wire.ScopeTunnel {
		if err := tx.AddRevocation(token.Hash); err != nil {
			return err
		}
	}
	if err := announceToken(tx, token); err != nil {
		return err
	}
	return auditToken(tx, actor, "revoke", token.Token, detail)
}
