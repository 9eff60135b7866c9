package agent

import "context"

// keepPeers keeps the link's list of the site's nodes in step with control's.
func (a *agent) keepPeers(context.Context) {}
