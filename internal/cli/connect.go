package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/tunnel/connector"
	"github.com/bulkhead/bulkhead/internal/wire"
)

type connectCommand struct {
	Origin    string    `required:"" placeholder:"URL" help:"Where requests go: an http, https or h2c URL, such as http://127.0.0.1:3000."`
	Control   addresses `default:"127.0.0.1:8070" placeholder:"URL" help:"Control's admin address (default ${default}). Separate several controls with commas."`
	CA        string    `name:"ca" placeholder:"FILE" help:"The certificates to trust at control (default: the system's, and DATA/control-ca.pem)."`
	TokenFile string    `placeholder:"FILE" help:"The file that holds the tunnel's token, in place of BULKHEAD_TOKEN."`
	Tenant    string    `placeholder:"TENANT" help:"Refuse a token that is not this tenant's."`
	Tunnel    string    `placeholder:"NAME" help:"Refuse a token that is not this tunnel's."`

	OriginCA   string `name:"origin-ca" placeholder:"FILE" help:"The certificates to trust at an https origin (default: the system's)."`
	OriginName string `placeholder:"NAME" help:"The name to ask an https origin for, and to expect in its certificate (default: its host)."`

	Data         string        `placeholder:"DIR" help:"Where to keep the list of nodes, so as to start while control is down."`
	Node         []nodeAddress `placeholder:"NAME=ADDR" help:"Dial a node at this host, or host and port. Repeat it, or use commas."`
	Health       listenAddress `placeholder:"ADDR" help:"Where to serve /healthz, /readyz and /metrics."`
	DrainTimeout time.Duration `default:"30s" placeholder:"DURATION" help:"On SIGTERM, how long open requests may go on (default ${default})."`
}

// Validate is called by kong, which reports its errors as wrong usage.
func (c *connectCommand) Validate() error {
	if c.DrainTimeout < 0 {
		return errors.New("--drain-timeout cannot be negative")
	}
	if _, _, err := c.controls(); err != nil || c.Origin == "" { // kong says that it is missing
		return err
	}
	_, err := c.origin()
	return err
}

func (c *connectCommand) Run(con *console) error {
	ctx, stop := untilStopped()
	defer stop()

	token, err := c.token()
	if err != nil {
		return err
	}
	origin, originErr := c.origin()
	urls, hosts, controlErr := c.controls()
	if err := cmp.Or(originErr, controlErr); err != nil {
		return err
	}
	client, err := wire.NewClient(strings.Join(urls, ","), token)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Trust(c.CA, cmp.Or(c.Data, os.DevNull)); err != nil {
		return err
	}
	options := connector.Options{
		DialerOptions: tunnel.DialerOptions{Token: token, Origin: origin, Logger: slog.New(slog.NewTextHandler(con.err, nil))},
		Control:       client, ControlHosts: hosts, Tenant: strings.ToLower(c.Tenant), Tunnel: wire.TunnelName(c.Tunnel),
		Addresses: map[string]string{}, Data: c.Data, DrainTimeout: c.DrainTimeout,
	}
	for _, node := range c.Node {
		options.Addresses[node.name] = node.address
	}
	return c.serve(ctx, connector.New(options), con)
}

func (c *connectCommand) serve(ctx context.Context, running *connector.Connector, con *console) error {
	if c.Health != "" {
		listener, err := listenForHealth(c.Health)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: running.Handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
		defer server.Close()
		go func() { _ = server.Serve(listener) }()
		con.printf("Health and metrics are at http://%s.", listener.Addr())
	}
	return running.Run(ctx)
}
