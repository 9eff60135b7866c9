package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func isSandbox(p wire.Process) bool { return p.Role == "sandbox" }

// printSandboxes sums up what may be hundreds of processes. A node that has never had one shows nothing.
func printSandboxes(con *console, node *wire.Node) {
	if len(node.SandboxDefences) == 0 {
		return
	}
	total, tenants, lowered := 0, map[string]bool{}, map[string]bool{}
	for _, p := range node.Processes {
		if !isSandbox(p) {
			continue
		}
		if total++; p.Tenant != "" {
			tenants[p.Tenant] = true
		}
		if p.Lowered {
			lowered[p.Tenant] = true
		}
	}
	var inForce []string
	for _, defence := range node.SandboxDefences {
		if defence.InForce {
			inForce = append(inForce, defence.Name)
		}
	}
	con.printf("Sandboxes: %s", joinPresent("; ", strconv.Itoa(total)+", for "+count(len(tenants), "tenant"),
		when(len(inForce) > 0, "in force: "+strings.Join(inForce, ", "))))
	for _, defence := range node.SandboxDefences {
		if !defence.InForce {
			con.printf("Sandboxes lack a defence, %s: %s", defence.Name, defence.Detail)
		}
	}
	if len(lowered) > 0 {
		con.printf("Sandboxes at the lowest priority, for slow runs: %s", strings.Join(slices.Sorted(maps.Keys(lowered)), ", "))
	}
}
