//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/bulkhead/bulkhead/internal/drill/rig"
	"github.com/bulkhead/bulkhead/internal/testkit/acmetest"
)

type acmeOptions struct {
	Domains int `group:"acme" default:"1000" help:"New domains in acme."`
}

// acme has control order certificates for new tenants from Pebble, and kills it with
// orders under way. A domain counts as served once a handshake verifies against Pebble's root.
func (l *lab) acme(ctx context.Context) error {
	if l.Domains < 1 {
		return errors.New("--domains must be above zero")
	}
	control, node, ca, err := l.startIssuing(ctx)
	if ca != nil {
		defer ca.Close()
	}
	if err != nil {
		return err
	}
	defer node.kill()
	defer func() { control.kill() }()
	tenants, documents := make([]tenant, l.Domains), make([]string, l.Domains)
	for i := range tenants {
		tenants[i] = uncertified("new" + strconv.Itoa(i))
		documents[i] = object{"name": tenants[i].Name, "domains": tenants[i].Host, "routes": responding("/*", "served")}.String()
	}
	began := time.Now()
	if err := control.apply(ctx, documents...); err != nil {
		return control.blame(err)
	}
	ordered, err := l.interrupt(ctx, control, ca)
	if err != nil {
		return err
	}
	for _, t := range tenants {
		if err := node.awaitHandshake(ctx, t); err != nil {
			return control.blame(fmt.Errorf("%d of %d domains have an order: %w", len(ca.Orders()), l.Domains, err))
		}
	}
	took, orders, most := time.Since(began), 0, 0
	for _, count := range ca.Orders() {
		orders, most = orders+count, max(most, count)
	}
	results := newTable("Certificates by ACME for "+comma(l.Domains)+" new domains", []string{"bulkhead"})
	results.set(row{"Domains with an order when control was killed", ""}, "bulkhead", comma(ordered))
	results.set(row{"Until all are served", "all"}, "bulkhead", duration(took.Seconds()))
	results.set(row{"Orders", comma(l.Domains)}, "bulkhead", comma(orders))
	results.set(row{"Most orders for one domain", "1"}, "bulkhead", comma(most))
	if results.print(); most > 1 {
		return fmt.Errorf("%d orders were duplicates", orders-l.Domains)
	}
	return nil
}

// startIssuing starts Pebble, a control that orders from it, and the node that it validates.
func (l *lab) startIssuing(ctx context.Context) (control, node *server, ca *acmetest.CA, err error) {
	if control, err = l.newRole("control", "", "control"); err != nil {
		return nil, nil, nil, err
	}
	if node, err = l.newNode(control, 0); err != nil {
		return nil, nil, nil, err
	}
	plain, secure := int(netip.MustParseAddrPort(node.HTTP).Port()), int(netip.MustParseAddrPort(node.HTTPS).Port())
	if ca, err = acmetest.Start(acmetest.Options{HTTPPort: plain, TLSPort: secure}); err != nil {
		return nil, nil, nil, err
	}
	node.roots = ca.Roots
	control.argv = slices.Concat(control.argv, []string{
		"--acme-directory", ca.Directory, "--acme-ca", control.path("directory.pem"), "--resolver", ca.DNS.Addr,
		"--acme-http-port", strconv.Itoa(plain), "--acme-tls-port", strconv.Itoa(secure),
	})
	if err = os.WriteFile(control.path("directory.pem"), []byte(ca.DirectoryPEM), 0o600); err == nil {
		err = l.boot(ctx, control)
	}
	if err == nil {
		err = l.boot(ctx, node)
	}
	if err == nil {
		err = node.await(ctx, l.Cap, func(ctx context.Context) error { return control.caughtUp(ctx, node) })
	}
	return control, node, ca, err
}

// interrupt kills control once two fifths of the domains have an order, and starts it
// again. It returns how many had one.
func (l *lab) interrupt(ctx context.Context, control *server, ca *acmetest.CA) (ordered int, err error) {
	err = control.await(ctx, bulkLimit, func(context.Context) error {
		if ordered = len(ca.Orders()); 5*ordered < 2*l.Domains {
			return fmt.Errorf("only %d domains have an order", ordered)
		}
		return nil
	})
	if err != nil {
		return 0, control.blame(err)
	}
	control.kill()
	ordered = len(ca.Orders())
	progress("control was killed with %s domains ordered", comma(ordered))
	return ordered, l.boot(ctx, control)
}

// awaitHandshake asks seldom, since its handshakes share the machine with the issuer.
func (s *server) awaitHandshake(ctx context.Context, t tenant) error {
	for deadline := time.Now().Add(bulkLimit); ; {
		conn, err := s.dial(ctx, overTLS, t)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) || rig.Pause(ctx, 100*time.Millisecond) != nil {
			return err
		}
	}
}
