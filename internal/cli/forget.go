package cli

type forgetCommand struct{}
