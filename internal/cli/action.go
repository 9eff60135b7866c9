package cli

// actionCommand groups the commands for those who write edge actions.
type actionCommand struct {
}
