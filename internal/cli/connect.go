package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bulkhead/bulkhead/internal/wire"
)

// apiFlags are the flags of every command that calls the API. The token has no
// flag, which would show it in the list of processes.
type apiFlags struct {
	Admin string `default:"127.0.0.1:8070" placeholder:"ADDR" help:"The API's address or URL (default ${default})."`
	Data  string `default:"./bulkhead-data" placeholder:"DIR" help:"The folder whose token file is used when BULKHEAD_TOKEN is not set (default ${default})."`
	JSON  bool   `name:"json" help:"Print the result as JSON."`
}

// connect returns a client, which the caller closes.
func (a *apiFlags) connect() (*wire.Client, error) {
	token := os.Getenv("BULKHEAD_TOKEN")
	if token == "" {
		path := filepath.Join(a.Data, "token")
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no token at %s; set BULKHEAD_TOKEN, or point --data at the running Bulkhead's folder", path)
		} else if err != nil {
			return nil, fmt.Errorf("cannot read the token (%w); set BULKHEAD_TOKEN, or run as the folder's owner", err)
		}
		token = string(text)
	}
	return wire.NewClient(a.Admin, token)
}

func kindOf(template bool) wire.Kind {
	if template {
		return wire.KindTemplate
	}
	return wire.KindTenant
}
