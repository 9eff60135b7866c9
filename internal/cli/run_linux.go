package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/bulkhead/bulkhead/internal/node/store"
)

// databaseVariable takes the database's URL to the control process, which alone is
// given Bulkhead's variables.
const databaseVariable = "BULKHEAD_DATABASE"

func (r *runCommand) Run(con *console) error {
	// On a first start a missing path is a slip. Later it may be a mount that is
	// late, and the stored tenants must not wait for it.
	for _, path := range r.Paths {
		if _, err := os.Stat(path); err != nil && store.Open(r.Data).Empty() {
			return fmt.Errorf("cannot read tenants from %s: %w; name a file or folder that exists, or make one with `bulkhead init`", path, errors.Unwrap(err))
		}
	}
	settings, err := json.Marshal(r.controlFlags)
	if err = errors.Join(err, os.Setenv(databaseVariable, r.Database)); err != nil {
		return err
	}
	config := r.config(r.Name, con)
	config.Paths, config.Settings = r.Paths, settings
	return supervise(config, con)
}
