package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/bulkhead/bulkhead/internal/wire"
)

type deleteCommand struct {
	Name     string `arg:"" name:"tenant" help:"The tenant to remove."`
	Template bool   `help:"Remove a template instead of a tenant."`
	Yes      bool   `short:"y" help:"Do not ask first. Only a terminal is ever asked."`
	waitFlags
	apiFlags
}

func (c *deleteCommand) Run(con *console) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	ref := wire.Ref{Kind: kindOf(c.Template), Name: c.Name}
	if !c.Yes && !con.confirm(fmt.Sprintf("Delete %s %s?", ref.Kind, ref.Name)) {
		return errors.New("nothing was deleted")
	}
	change, err := client.Delete(context.Background(), ref)
	if err != nil {
		return err
	}
	if change.File != "" {
		con.warnf("warning: %s %s came from %s, and `run` will bring it back while that file defines it; remove it there too", ref.Kind, ref.Name, change.File)
	}
	one := &submission{Result: wire.Result{Ref: ref, Outcome: change.Outcome, Version: change.Version, Rollout: change.Rollout}}
	if err := c.await(con, client, []*submission{one}); err != nil {
		return fmt.Errorf("the deletion was accepted, but its rollout is unknown: %w", err)
	}
	if c.JSON {
		err = con.json(one)
	} else {
		one.print(con)
	}
	if err == nil && one.failed() {
		return errReported
	}
	return err
}

// confirm asks a question where someone can answer, and otherwise reports true.
func (c *console) confirm(question string) bool {
	if c.progress().terminal == nil || !term.IsTerminal(int(os.Stdin.Fd())) {
		return true
	}
	_, _ = fmt.Fprint(c.err, plain(question), " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
