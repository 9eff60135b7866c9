// Package cli is the bulkhead command: its flags, its output and its exit status.
//
// Results go to standard output; problems and progress go to standard error.
// The exit status is 0 for done, 1 for refused or failed, and 2 for wrong usage.
// Every flag can also be given as the environment variable BULKHEAD_<FLAG>.
package cli

import (
	"errors"
	"io"

	"github.com/alecthomas/kong"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

// root lists the commands, in the order that help shows them.
type root struct {
	Run        runCommand        `cmd:"" help:"Serve tenants on this machine: control plane and node together."`
	Control    controlCommand    `cmd:"" help:"Run a fleet's control plane."`
	Node       nodeCommand       `cmd:"" help:"Run one edge server of a fleet."`
	DNS        dnsCommand        `cmd:"" name:"dns" help:"Run a DNS server that steers clients to healthy nodes."`
	Connect    connectCommand    `cmd:"" help:"Run a tunnel from a private origin to every node."`
	Init       initCommand       `cmd:"" help:"Write a first tenant, which answers at hello.localhost."`
	Import     importCommand     `cmd:"" help:"Turn another edge's configuration into tenants."`
	Check      checkCommand      `cmd:"" help:"Validate tenant files, offline."`
	Apply      applyCommand      `cmd:"" help:"Submit tenant files, and wait until they are live."`
	Get        getCommand        `cmd:"" help:"Print a tenant, or list them all."`
	Delete     deleteCommand     `cmd:"" help:"Remove a tenant, and wait until it is gone."`
	History    historyCommand    `cmd:"" help:"List a tenant's versions."`
	Rollback   rollbackCommand   `cmd:"" help:"Return a tenant, or all of them, to an earlier version."`
	Status     statusCommand     `cmd:"" help:"Show the edge's health, or one tenant's."`
	Tail       tailCommand       `cmd:"" help:"Stream a tenant's requests from every node, with causes and time by phase."`
	Where      whereCommand      `cmd:"" help:"Show the workers that serve a host."`
	Explain    explainCommand    `cmd:"" help:"Show the route, rules and origin that a request would meet."`
	Action     actionCommand     `cmd:"" help:"Try an edge action, and read its logs."`
	Purge      purgeCommand      `cmd:"" help:"Drop a tenant's cached responses on every node."`
	Certs      certsCommand      `cmd:"" help:"List domains' certificates, and retry or renew them."`
	EdgeID     edgeIDCommand     `cmd:"" name:"edge-id" help:"Print the id by which origins know a tenant's requests."`
	Sign       signCommand       `cmd:"" help:"Sign a URL with one of a tenant's keys."`
	Data       dataCommand       `cmd:"" help:"Roll out GeoIP, address reputation, bots and managed rules to every tenant."`
	Incidents  incidentsCommand  `cmd:"" help:"List incidents, or show one with its evidence."`
	Quarantine quarantineCommand `cmd:"" help:"Move a tenant to a cell on every node, until it is released."`
	Release    releaseCommand    `cmd:"" help:"End a tenant's quarantine."`
	Plan       planCommand       `cmd:"" help:"Work out a layout's blast radius, and the smallest layout for a risk."`
	Drill      drillCommand      `cmd:"" help:"Inject a fault into a throw-away fleet, and show who noticed."`
	Posture    postureCommand    `cmd:"" help:"Check the fleet and its tenants against a goal of resilience."`
	Drain      drainCommand      `cmd:"" help:"Steer clients away from a node or a site, for maintenance."`
	Upgrade    upgradeCommand    `cmd:"" help:"Move the nodes to a new binary, stage by stage, while they serve."`
	Rebuild    rebuildCommand    `cmd:"" help:"Translate every tenant on the nodes again, while they serve."`
	Forget     forgetCommand     `cmd:"" help:"Remove a node that is gone for good."`
	Token      tokenCommand      `cmd:"" help:"Create, list and revoke API tokens."`
	Audit      auditCommand      `cmd:"" help:"Show who changed what."`
	Backup     backupCommand     `cmd:"" help:"Save the control plane's state to a file."`
	Restore    restoreCommand    `cmd:"" help:"Bring back the state in a backup."`
	Schema     schemaCommand     `cmd:"" help:"Print the tenant file's JSON Schema, for editors."`
	Completion completionCommand `cmd:"" help:"Print the script that completes these commands in a shell."`
	Build      versionCommand    `cmd:"" name:"version" help:"Print the version, and how the binary was built."`
	Complete   completeCommand   `cmd:"" hidden:""`
	Role       roleCommand       `cmd:"" hidden:""`
	Attack     attackCommand     `cmd:"" hidden:""`

	// A variable named BULKHEAD_VERSION usually pins a release, so it is not read.
	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

// grammar leaves the other commands out for a node's own processes. Building them all
// would be half of the time in which a worker starts.
func grammar(args []string) any {
	if len(args) > 0 && args[0] == "role" {
		return new(struct {
			Role roleCommand `cmd:""`
		})
	}
	return new(root)
}

// exit is the status with which kong ends the program, after --help or --version.
type exit int

// Main runs the command that args name, without the program's own name, and
// returns its exit status.
func Main(args []string, stdout, stderr io.Writer) (status int) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case exit:
			status = int(cause)
		default:
			panic(cause)
		}
	}()
	con := &console{out: stdout, err: stderr}
	parser := kong.Must(grammar(args),
		kong.Name("bulkhead"),
		kong.Description("A multi-tenant edge in which one tenant's trouble stays its own."),
		kong.DefaultEnvars("BULKHEAD"),
		kong.Vars{"version": versionLine()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Writers(stdout, stderr),
		kong.Exit(func(code int) { panic(exit(code)) }),
	)
	command, err := parser.Parse(args)
	if err != nil {
		misused(con, err, len(args) == 0)
		return exitUsage
	}
	if err := command.Run(con); err != nil {
		if !errors.Is(err, errReported) {
			con.warnf("bulkhead: %v", err)
		}
		return exitFailed
	}
	return exitDone
}

// misused reports wrong usage: with the whole help if no argument was given.
func misused(con *console, err error, bare bool) {
	help := "bulkhead --help"
	if parse := (*kong.ParseError)(nil); errors.As(err, &parse) {
		if bare {
			parse.Context.Stdout = con.err
			_ = parse.Context.PrintUsage(false)
			return
		}
		if command := parse.Context.Selected(); command != nil {
			help = "bulkhead " + command.Path() + " --help"
		}
	}
	con.warnf("bulkhead: %v; see `%s`", err, help)
}
