package connector

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/durable"
	"github.com/bulkhead/bulkhead/internal/tunnel"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// keepStrays holds on to the nodes that control no longer lists because it has lost its database.
func (c *Connector) keepStrays(list *wire.TunnelNodes) {
	if c.list != nil && c.list.Store != list.Store {
		c.strays = append(c.strays, c.list.Nodes...)
	}
	c.strays = slices.DeleteFunc(c.strays, func(stray wire.TunnelNode) bool {
		return slices.ContainsFunc(list.Nodes, func(n wire.TunnelNode) bool { return n.Name == stray.Name || n.Key == stray.Key })
	})
}

// nodes returns where each of a list is to be dialled.
func (c *Connector) nodes(list []wire.TunnelNode) (nodes []tunnel.Node) {
	for _, n := range list {
		addresses := n.Addresses
		if given, ok := c.options.Addresses[n.Name]; ok {
			addresses = withPort(n.Port, given)
		} else if len(addresses) == 0 {
			addresses = withPort(n.Port, c.options.ControlHosts...)
		}
		nodes = append(nodes, tunnel.Node{Name: n.Name, Addresses: addresses, Key: n.Key, Dead: n.Dead})
	}
	return nodes
}

// withPort gives a port to the hosts that have none.
func withPort(port uint16, hosts ...string) (addresses []string) {
	for _, host := range hosts {
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(int(port)))
		}
		addresses = append(addresses, host)
	}
	return addresses
}

func (c *Connector) checkAddresses(list *wire.TunnelNodes) {
	for name := range c.options.Addresses {
		if !slices.ContainsFunc(list.Nodes, func(n wire.TunnelNode) bool { return n.Name == name }) {
			c.logger.Warn("--node names a node that the fleet does not have", "node", name)
		}
	}
}

// path is the token's own, so that connectors can share a folder, and a token is never
// sent to the nodes of another's fleet.
func (c *Connector) path() string {
	sum := sha256.Sum256([]byte("nodes " + c.options.Token))
	return filepath.Join(c.options.Data, "connect", fmt.Sprintf("%x.json", sum[:8]))
}

// load returns the saved list, or nil.
func (c *Connector) load() *wire.TunnelNodes {
	if c.options.Data == "" {
		return nil
	}
	list := new(wire.TunnelNodes)
	text, err := os.ReadFile(c.path())
	if err == nil {
		err = json.Unmarshal(text, list)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.logger.Warn("cannot read the saved list of nodes, so it must come from control", "file", c.path(), "error", err)
	}
	if err != nil || list.Tag == "" {
		return nil
	}
	return list
}

func (c *Connector) save(list *wire.TunnelNodes) error {
	if c.options.Data == "" {
		return nil
	}
	folder := filepath.Dir(c.path())
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(folder, ".draft-")
	if err != nil {
		return err
	}
	return durable.Replace(c.path(), draft, func(to io.Writer) error { return json.NewEncoder(to).Encode(list) })
}
