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
	Dir string `arg:"" help:"The folder to write hello.yaml in. It is created if need be."`
}

func (c *initCommand) Run(con *console) error {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return err
	}
	path := filepath.Join(c.Dir, "hello.yaml")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists, and was left as it is; name another folder", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(firstTenant)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	con.printf("Wrote %s. Serve it with `bulkhead run %s`, and open http://hello.localhost:8080/", path, c.Dir)
	return nil
}
