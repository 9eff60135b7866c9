package cli

import "github.com/bulkhead/bulkhead/internal/version"

type versionCommand struct {
	JSON bool `name:"json" help:"Print the result as JSON."`
}

// versionLine is all that --version prints. A supervisor reads it of the binary that is to succeed it.
func versionLine() string { return "bulkhead " + version.This().Version }

func (c *versionCommand) Run(con *console) error {
	build := version.This()
	if c.JSON {
		return con.json(build)
	}
	con.printf("%s", versionLine())
	if build.Modified {
		build.Commit += ", with changes"
	}
	if build.Commit != "" {
		con.printf("commit   %s", build.Commit)
	}
	con.printf("go       %s", build.Go)
	con.printf("platform %s", build.Platform)
	return nil
}
