package wire

import (
	"context"
	"io"
	"net/http"
)

// Platform data rides on calls that a node makes anyway: a DataPlan comes with its
// Notices, and its DataStates go with its Report. Both are whole each time. Nodes
// judge, and control decides.

// MaxDataBytes bounds a file of platform data.
const MaxDataBytes = 512 << 20

// NoDataPlan is the tag of a node that has no DataPlan yet. It is also that of a plan with no targets.
const NoDataPlan = "none"

// DataRef names a version of a kind. Every attempt has a new Version, so a verdict against
// a DataRef is final. A restored control may use a number again: compare whole DataRefs.
type DataRef struct {
	Version uint64 `json:"version"`
	// SHA256, in hex, names the file as it was put. Empty means no file: none, or the built-in one.
	SHA256 string `json:"sha256,omitempty"`
	Size   int64  `json:"size,omitempty"`
}

// DataPlan is the platform data that a stage is to have.
type DataPlan struct {
	Tag string `json:"tag"`
	// Targets leaves out the kinds that control knows nothing of. A node keeps what it has of those.
	Targets []DataTarget `json:"targets,omitempty"`
}

// DataTarget is what a stage is to do about one kind.
type DataTarget struct {
	Kind DataKind `json:"kind"`
	// Step changes with the rest, and whenever control wants the gates judged again.
	Step string `json:"step"`
	// Serve is to be served, once tasted. Nil leaves the node with what it has.
	Serve *DataRef `json:"serve,omitempty"`
	// Prepare, if set, is to be fetched and tasted, and not served.
	Prepare *DataRef `json:"prepare,omitempty"`
	// Watch says that Serve is on probation: the gates judge it, and a verdict undoes it everywhere.
	Watch bool `json:"watch,omitempty"`
	// Fallback is what control returns to if Serve fails, so a node keeps it at hand. Nil is not known.
	Fallback *DataRef `json:"fallback,omitempty"`
}

// DataState is where a node stands with one kind.
type DataState struct {
	Kind DataKind `json:"kind"`
	// Step is that of the last DataTarget that the node has carried out in full: it serves
	// Serve, has Prepare ready, and has judged its gates since it saw that Step.
	Step    string  `json:"step,omitempty"`
	Serving DataRef `json:"serving"`
	// Holding, if set, is why the node cannot vouch for Serving yet, or what keeps it from
	// carrying out its target, such as a download that fails. No rollout of the kind moves on.
	Holding string `json:"holding,omitempty"`
	// Tried says that Serving has met real requests here. No soak ends until some node says so.
	Tried bool `json:"tried,omitempty"`
	// Failures are repeated for as long as the node's target names their versions.
	Failures []DataFailure `json:"failures,omitempty"`
}

// DataFailure is a node's verdict against a version.
type DataFailure struct {
	DataRef
	Kind FailureKind `json:"kind"`
	// Reason is a clause for the operator, such as "the taster stopped it: …".
	Reason string `json:"reason"`
}

// DataContent copies the file with a digest to w, as it arrives. The caller checks the
// digest. It is for nodes, and 404 says that no version has that file any more.
func (c *Client) DataContent(ctx context.Context, sha256 string, w io.Writer) error {
	return c.download(ctx, call{method: http.MethodGet, path: "/v1/feed/data/" + sha256}, w)
}

func (c *Client) download(ctx context.Context, what call, w io.Writer) error {
	return c.transfer(ctx, what, func(*http.Request) error { return nil }, func(there *Client, response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return there.refusal(response)
		}
		_, err := io.Copy(w, io.LimitReader(response.Body, MaxDataBytes))
		return err
	})
}
