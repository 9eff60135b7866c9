package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type nodeCommand struct {
	Control addresses `required:"" placeholder:"URL" help:"Control's admin address. Separate several controls with commas."`
	Name    string    `required:"" placeholder:"NAME" help:"The node's name, which no other node of the fleet has."`
	CA      string    `name:"ca" placeholder:"FILE" help:"The certificates to trust at control (default: the system's, and DATA/control-ca.pem)."`
	standbyFlags
	nodeFlags
}

// Validate is called by kong, which reports its errors as wrong usage.
func (n *nodeCommand) Validate() error {
	_, err := n.Control.controlURLs()
	return cmp.Or(err, checkNodeName(n.Name), n.check())
}

func (a addresses) controlURLs() (urls []string, err error) {
	if a == "" {
		return nil, errors.New("--control needs control's admin address, such as https://control.example.com:8070")
	}
	for address := range strings.SplitSeq(string(a), ",") {
		url, err := wire.FeedURL(address)
		if err != nil {
			return nil, fmt.Errorf("--control: %w", err)
		}
		urls = append(urls, url)
	}
	return urls, nil
}
