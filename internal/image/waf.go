package image

// Action is what a firewall does to a request. The numbers never change.
type Action uint8

// The actions.
const (
	Block Action = iota
	Allow
	Log
	Redirect
	Challenge
)

// ActionNames has the name of each Action in a tenant file.
var ActionNames = [...]string{"block", "allow", "log", "redirect", "challenge"}

func (a Action) String() string { return ActionNames[a] }
