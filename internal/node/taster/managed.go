package taster

// compileRules gets the node's managed rules ready, once for each version. That takes longer
// than any image may, and is not the doing of the one that first needs them.
func (t *tasting) compileRules() {
	library := t.server.ManagedRules()
	if library.Ready() != nil {
		return
	}
	t.progress.step(compiling)
	// A failure shows when the image's requests meet it.
	if set, err := library.Get(); err == nil {
		_ = set.Warm()
	}
	t.progress.compiled.Add(1)
}
