package cli

// actionCommand groups the commands for those who write edge actions.
type actionCommand struct {
	Logs actionLogsCommand `cmd:"" help:"Show what a tenant's actions have logged, and their failures."`
}
