package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// apiFlags are the flags of every command that calls the API. The token has no
// flag, which would show it in the list of processes.
type apiFlags struct {
	Admin addresses `default:"127.0.0.1:8070" placeholder:"ADDR" help:"The API's address or URL (default ${default}). Separate several controls with commas."`
	Data  string    `default:"./bulkhead-data" placeholder:"DIR" help:"The folder whose token file is used when BULKHEAD_TOKEN is not set (default ${default})."`
	CA    string    `name:"ca" placeholder:"FILE" help:"The certificates to trust at an https address (default: the system's, and DATA/control-ca.pem)."`
	JSON  bool      `name:"json" help:"Print the result as JSON."`
}

// addresses is a list, with commas between. Its flag can be repeated.
type addresses string

func (a *addresses) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("address", &text); err != nil {
		return err
	}
	*a = addresses(strings.Join(strings.Fields(strings.ReplaceAll(string(*a)+","+text, ",", " ")), ","))
	return nil
}

// connect returns a client, which the caller closes.
func (a *apiFlags) connect() (*wire.Client, error) {
	token, err := findToken(a.Data)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no token at %s; set BULKHEAD_TOKEN, or point --data at the running Bulkhead's folder", filepath.Join(a.Data, "token"))
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the token (%w); set BULKHEAD_TOKEN, or run as the folder's owner", err)
	}
	client, err := wire.NewClient(string(a.Admin), token)
	if err != nil {
		return nil, err
	}
	return client, client.Trust(a.CA, a.Data)
}

// findToken returns BULKHEAD_TOKEN, or else the text of a data folder's token file.
func findToken(data string) (string, error) {
	if token := os.Getenv("BULKHEAD_TOKEN"); token != "" {
		return strings.TrimSpace(token), nil
	}
	text, err := os.ReadFile(filepath.Join(data, "token"))
	return strings.TrimSpace(string(text)), err
}

func kindOf(template bool) wire.Kind {
	if template {
		return wire.KindTemplate
	}
	return wire.KindTenant
}
