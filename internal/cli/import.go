package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bulkhead/bulkhead/internal/frontdoor"
	"github.com/bulkhead/bulkhead/internal/frontdoor/arm"
)

type importCommand struct {
	FrontDoor frontDoorCommand `cmd:"" name:"frontdoor" help:"Turn the ARM template of an Azure Front Door, Standard or Premium, into tenants."`
}

type frontDoorCommand struct {
	File       string   `arg:"" help:"The template, as JSON."`
	Parameters string   `placeholder:"FILE" help:"Its parameters file."`
	Set        []string `sep:"none" placeholder:"NAME=VALUE" help:"Give a parameter or a placeholder its value, or move a host: origin.NAME=URL, endpoint.NAME=HOST, domain.NAME=HOST. Repeat it for more."`
}

// Validate quotes nothing, since a stray value may be a secret.
func (c *frontDoorCommand) Validate() error {
	for i, pair := range c.Set {
		if strings.Index(pair, "=") < 1 {
			return fmt.Errorf("--set takes NAME=VALUE, and number %d has no name and equals sign", i+1)
		}
	}
	return nil
}

func (c *frontDoorCommand) Run(con *console) (err error) {
	in := arm.Input{Set: map[string]string{}}
	for _, pair := range c.Set {
		name, value, _ := strings.Cut(pair, "=")
		in.Set[name] = value
	}
	if in.Template, err = readTemplate(c.File); err != nil {
		return err
	}
	if c.Parameters != "" {
		if in.Parameters, err = readTemplate(c.Parameters); err != nil {
			return err
		}
	}
	result, err := frontdoor.Import(in)
	if err != nil {
		return err
	}
	if _, err := con.out.Write(result.YAML); err != nil {
		return err
	}
	for _, line := range result.Report() {
		con.warnf("%s", line)
	}
	return nil
}

// readTemplate reads enough of a file for the evaluator to tell that it is too large.
func readTemplate(path string) (arm.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return arm.File{}, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, arm.MaxFileSize+1))
	return arm.File{Name: path, Data: data}, err
}
