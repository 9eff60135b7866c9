package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

const (
	// rejoinPatience is how long a stage may have no live node before restore stops waiting.
	rejoinPatience = 2 * wire.NodeTimeout
	statusEvery    = 100 * time.Millisecond
)

// awaitRelaunch waits while the tenants of a loaded backup move through the stages, and
// returns the last status. After a disaster, nodes may be gone: that is not waited out.
func (r *restoration) awaitRelaunch(ctx context.Context) (*wire.Status, error) {
	shown, start := r.con.progress(), time.Now()
	defer shown.clear()
	for manned := start; ; time.Sleep(statusEvery) {
		status, err := r.client.Status(ctx)
		if err != nil || status.Rolling == 0 || len(status.Nodes) == 0 || time.Since(start) > r.command.Timeout {
			return status, err
		}
		if len(stalling(status.Nodes)) == 0 {
			manned = time.Now()
		} else if time.Since(manned) > rejoinPatience {
			return status, nil
		}
		shown.note("Rolling out: " + count(status.Rolling, "change") + " to go")
	}
}

// stalling returns the nodes of the stages in which every node is dead.
func stalling(nodes []wire.NodeStatus) []wire.NodeStatus {
	return slices.DeleteFunc(slices.Clone(nodes), func(node wire.NodeStatus) bool {
		return slices.ContainsFunc(nodes, func(peer wire.NodeStatus) bool { return peer.Stage == node.Stage && peer.State != wire.NodeDead })
	})
}

// print says which way the restore went, and what is left to do. status may be nil.
func (r *restoration) print(status *wire.Status) {
	con, made := r.con, r.Created.Format(time.RFC3339)
	for _, one := range r.Results {
		for _, problem := range one.Problems {
			con.warnf("%s %s: refused: %s", one.Kind, one.Name, problem.Message)
		}
		one.print(con)
	}
	for _, failed := range r.Failed {
		con.warnf("%s %s: version %d was %s: %s", failed.Kind, failed.Name, failed.Version, strings.ReplaceAll(string(failed.State), "_", " "), failed.Reason)
	}
	if r.Mode == wire.Loaded {
		con.printf("The store was empty, so it took all of the backup of %s: %s and %s with their history, and the certificates, tokens, audit log and nodes.",
			made, count(r.Tenants, "tenant"), count(r.Templates, "template"))
		con.printf("Nodes keep any tenant that the backup lacks, and `bulkhead status` names it as a stray.")
	} else {
		con.printf("The store was in use, so it took the documents of the backup of %s as changes: %d created, %d updated, %d deleted, %d unchanged, %d refused.",
			made, r.Outcomes[wire.Created], r.Outcomes[wire.Updated], r.Outcomes[wire.Deleted], r.Outcomes[wire.Unchanged], r.Outcomes[wire.Refused])
		con.printf("It keeps its own history, tokens, audit log and CAs.")
	}
	if r.Online && r.key != nil {
		con.printf("What was restored is encrypted under control's own key, as later backups will be.")
	}
	switch {
	case !r.Online:
		r.printStart()
	case status == nil:
	case status.Rolling == 0 && len(r.Failed) > 0:
		con.printf("Some tenants did not pass the stages; apply a corrected version of each.")
	case status.Rolling == 0:
		con.printf("Every tenant has been through the stages.")
	default:
		con.printf("The tenants are still on their way through the stages; `bulkhead status` shows how far they are.")
		for _, node := range stalling(status.Nodes) {
			con.warnf("warning: stage %d has no live node; start node %s, or run `bulkhead forget %s`", node.Stage, node.Name, node.Name)
		}
	}
}

func (r *restoration) printStart() {
	options := r.command.options(r.con)
	where := options.StoreLocation()
	if options.Database != "" {
		where = "the PostgreSQL database"
	}
	r.con.printf("This went straight to %s, not through a control. The tenants go through the stages once one runs there.", where)
	if r.Mode == wire.Loaded && options.KeyFile != "" {
		r.con.printf("A new store is encrypted under the backup's key, so start control with --key-file %s.", options.KeyFile)
	}
}
