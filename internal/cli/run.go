package cli

import "cmp"

type runCommand struct {
	Paths []string `arg:"" optional:"" name:"path" help:"Tenant files or folders, which are applied and then followed."`

	Name string `default:"local" help:"The node's name (default ${default})."`
	nodeFlags
	controlFlags
}

// Validate is called by kong, which reports its errors as wrong usage.
func (r *runCommand) Validate() error {
	return cmp.Or(checkNodeName(r.Name), r.nodeFlags.check(), r.controlFlags.check())
}

// roleCommand is how the supervisor starts its children.
type roleCommand struct {
	Role  string `arg:"" enum:"control,agent,ingress,worker,spare,taster,cell,link,hub"`
	Index int    `arg:""`
}
