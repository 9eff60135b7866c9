package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const firstTenant = `# A tenant is a site: the hosts that it answers for, and what it answers with.
# While "bulkhead run" follows this folder, saving the file makes it live.
name: hello

# Names under .localhost reach this machine, and the local CA signs them.
domains: [hello.localhost]

routes:
  - paths: ["/*"]
    respond:
      status: 200
      body: "Hello from Bulkhead.\n"

# To serve an application instead, replace "routes" with:
# origins: [http://127.0.0.1:9000]
`

type initCommand struct {
	Dir string `arg:"" optional:"" default:"tenants" help:"The folder to write hello.yaml in (default ${default}). It is created if need be."`
}

func (c *initCommand) Run(con *console) error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return fmt.Errorf("cannot make the folder %q (%w); name another", c.Dir, errors.Unwrap(err))
	}
	path := filepath.Join(c.Dir, "hello.yaml")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and was left as it is; serve it with `bulkhead run %s`, or name another folder", path, shellWord(c.Dir))
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(firstTenant)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	con.printf("Wrote %s. Serve it:", path)
	con.printf("  bulkhead run %s", shellWord(c.Dir))
	con.printf("Then, in another terminal:")
	con.printf("  curl http://hello.localhost:8080/")
	con.printf("  curl --cacert bulkhead-data/ca.pem https://hello.localhost:8443/")
	return nil
}
