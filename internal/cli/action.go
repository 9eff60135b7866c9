package cli

// actionCommand groups the commands for those who write edge actions.
type actionCommand struct {
	Test  actionTestCommand  `cmd:"" help:"Run a script on one request, offline, and show what it does."`
	Types actionTypesCommand `cmd:"" help:"Print the TypeScript declarations of what a script can use, for editors."`
	Logs  actionLogsCommand  `cmd:"" help:"Show what a tenant's actions have logged, and their failures."`
}
