package image

import (
	"bytes"

	"github.com/bulkhead/bulkhead/internal/image/fb"
)

// actions leaves the sizes of scripts and data to the sandbox, which bounds all that it reads.
func (v *verifier) actions() {
	var names ascending
	v.each(v.tenant.ActionsLength(), func(i int) {
		var action fb.Action
		v.tenant.Actions(&action, i)
		names.next(action.Name())
		action.Required()
		request, response := action.OnRequest(), action.OnResponse()
		require(request || response, "an action with no hook")
		require(action.Timeout() > 0, "an action with no timeout")
		require(action.VersionsLength() > 0, "an action with no script")
		v.each(action.VersionsLength(), func(j int) {
			var version fb.ActionVersion
			action.Versions(&version, j)
			version.Name()
			version.Value()
			require(len(version.Code()) > 0, "an action with no script")
			require((len(version.Header()) == 0) == (j == 0), "a version whose header does not fit its place")
		})
	})
	v.entries(v.tenant.KvLength(), v.tenant.Kv)
	v.entries(v.tenant.SecretsLength(), v.tenant.Secrets)
}

func (v *verifier) entries(count int, at func(*fb.Entry, int) bool) {
	var names ascending
	var entry fb.Entry
	v.each(count, func(i int) {
		at(&entry, i)
		names.next(entry.Name())
		entry.Value()
	})
}

// ascending is the latest name of a list that is searched by halves. No name is empty.
type ascending []byte

func (a *ascending) next(name []byte) {
	require(bytes.Compare(*a, name) < 0, "names out of order")
	*a = name
}
